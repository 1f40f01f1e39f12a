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
