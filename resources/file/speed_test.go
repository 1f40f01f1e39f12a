package file

import (
	"fmt"
	"testing"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/resources/internal/hosttest"
)

func workload(h *hosttest.Host) (vertices []*spec.Vertex) {
	const files, directories = 10_000, 100
	for i := range directories {
		vertices = append(vertices, h.Declare("directory", hosttest.Arguments{"path": i}))
	}
	for i := range files {
		vertices = append(vertices, h.Declare("file", hosttest.Arguments{"path": fmt.Sprintf("%d/%d", i%directories, i), "content": i, "mode": "0644"}))
	}
	return vertices
}

func BenchmarkConverged(b *testing.B) {
	h := hosttest.New(b, Kinds())
	vertices := workload(h)
	h.Apply(vertices...)
	b.ReportAllocs()
	for b.Loop() {
		h.Try(vertices...)
	}
}

func BenchmarkFromNothing(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		h := hosttest.New(b, Kinds())
		vertices := workload(h)
		b.StartTimer()
		h.Try(vertices...)
	}
}
