package file

import (
	"fmt"
	"testing"

	"github.com/tend/tend/engine/spec"
)

func workload(h *host) (vertices []*spec.Vertex) {
	const files, directories = 10_000, 100
	for i := range directories {
		vertices = append(vertices, h.declare("directory", arguments{"path": i}))
	}
	for i := range files {
		vertices = append(vertices, h.declare("file", arguments{"path": fmt.Sprintf("%d/%d", i%directories, i), "content": i, "mode": "0644"}))
	}
	return vertices
}

func BenchmarkConverged(b *testing.B) {
	h := newHost(b)
	vertices := workload(h)
	h.apply(vertices...)
	b.ReportAllocs()
	for b.Loop() {
		h.try(vertices...)
	}
}

func BenchmarkFromNothing(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		h := newHost(b)
		vertices := workload(h)
		b.StartTimer()
		h.try(vertices...)
	}
}

// BenchmarkLines shows how the cost of each line grows with their number in one file.
func BenchmarkLines(b *testing.B) {
	for _, count := range []int{100, 1000} {
		h := newHost(b)
		h.write("f", "first\n", 0o644)
		var vertices []*spec.Vertex
		for i := range count {
			vertices = append(vertices, h.declare("line", arguments{"path": "f", "match": fmt.Sprintf("^#?key%d=", i), "line": fmt.Sprintf("key%d=1", i)}))
			vertices[i].Address = fmt.Sprint("line.x", i)
		}
		b.Run(fmt.Sprint("check/", count), func(b *testing.B) {
			h.apply(vertices...)
			for b.Loop() {
				h.try(vertices...)
			}
		})
		b.Run(fmt.Sprint("revert/", count), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				h.apply(vertices...)
				b.StartTimer()
				h.revert()
			}
		})
	}
}
