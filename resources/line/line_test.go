package line

import (
	"fmt"
	"testing"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/hosttest"
)

func TestLineConforms(t *testing.T) {
	conformance.Check(t, "line", hosttest.InDirectory(t, Kinds(), `
		resource "line" "port" {
		  path  = "host/conf"
		  match = "^port"
		  line  = "port 2"
		}
		resource "line" "gone" {
		  path  = "host/conf"
		  line  = "debug"
		  state = "absent"
		}
		resource "line" "block" {
		  path   = "host/made/new"
		  block  = "text"
		  create = true
		}`,
		`printf 'port 1\ndebug\nend' > host/conf`,
		`printf 'debug\nport 3\nend' > next; mv next host/conf; rm host/made/new`,
		map[string]string{"conf": "644 port 2\nend", "made": "755 ", "made/new": "644 # BEGIN tend\ntext\n# END tend\n"}))
}

// BenchmarkLines shows how the cost of each line grows with their number in one file.
func BenchmarkLines(b *testing.B) {
	for _, count := range []int{100, 1000} {
		h := hosttest.New(b, Kinds())
		h.Write("f", "first\n", 0o644)
		var vertices []*spec.Vertex
		for i := range count {
			vertices = append(vertices, h.Declare("line", hosttest.Arguments{"path": "f", "match": fmt.Sprintf("^#?key%d=", i), "line": fmt.Sprintf("key%d=1", i)}))
			vertices[i].Address = fmt.Sprint("line.x", i)
		}
		b.Run(fmt.Sprint("check/", count), func(b *testing.B) {
			h.Apply(vertices...)
			for b.Loop() {
				h.Try(vertices...)
			}
		})
		b.Run(fmt.Sprint("revert/", count), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				h.Apply(vertices...)
				b.StartTimer()
				h.Revert()
			}
		})
	}
}
