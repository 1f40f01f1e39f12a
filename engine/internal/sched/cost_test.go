package sched

import (
	"fmt"
	"testing"
)

// shapes build graphs of about n vertices, of which the first is a source.
var shapes = map[string]func(g *builder, n int){
	"chain": func(g *builder, n int) {
		for last := g.add(Spec{}); len(g.vertices) < n; {
			last = g.add(Spec{}, last)
		}
	},
	"fan-in": func(g *builder, n int) { g.add(Spec{}, g.add(Spec{Role: Join}, g.many(n, Spec{})...)) },
	"fan-in and fan-out": func(g *builder, n int) {
		g.many(n/2, Spec{}, g.add(Spec{Role: Join}, g.many(n/2, Spec{})...))
	},
	"semaphore": func(g *builder, n int) { g.many(n, Spec{Slots: []Slot{{"a", 2}, {"b", 1}}}) },
}

type builder struct {
	vertices []*Vertex
	edges    []Edge
}

func (g *builder) add(spec Spec, sources ...*Vertex) *Vertex {
	v := NewVertex(fmt.Sprint(len(g.vertices)), Start, 0, epoch)
	v.Spec, v.Spec.Key = spec, v.Name
	g.vertices = append(g.vertices, v)
	for _, source := range sources {
		g.edges = append(g.edges, Edge{source, v, Refreshes})
	}
	return v
}

func (g *builder) many(n int, spec Spec, sources ...*Vertex) (added []*Vertex) {
	for range n {
		added = append(added, g.add(spec, sources...))
	}
	return added
}

func build(shape string, n int) (*Scheduler, []*Vertex) {
	var g builder
	shapes[shape](&g, n)
	s := New(true)
	s.Rewire(g.vertices, g.edges)
	return s, g.vertices
}

// changeAll has every job make a change, as many at once as may start. It returns
// the number of jobs and commands.
func changeAll(s *Scheduler) (steps int) {
	for !s.Idle() {
		var permitted []Job
		for job, ok := s.Next(Quick, true); ok; job, ok = s.Next(Quick, true) {
			steps++
			if s.Permit(job, epoch) {
				permitted = append(permitted, job)
			} else {
				s.Finish(job, Result{Outcome: Deferred}, epoch)
			}
		}
		for _, job := range permitted {
			s.Finish(job, Result{Outcome: Converged, Changed: true}, epoch)
		}
		steps += len(s.Commands())
	}
	return steps
}

func TestConvergingIsLinear(t *testing.T) {
	const n = 5000
	for shape := range shapes {
		s, _ := build(shape, n)
		if steps := changeAll(s); steps > 7*n {
			t.Errorf("%s: %d vertices took %d steps", shape, n, steps)
		}
	}
}

// The bystanders are cut out of the graph, so that to look at one is to crash.
func TestRepairLooksAtNoBystander(t *testing.T) {
	s, vertices := build("fan-in", 100)
	changeAll(s)
	source, join := vertices[0], vertices[100]
	clear(join.parents[1:])
	clear(s.vertices)
	s.Dirty(source, Drift, epoch)
	if steps := changeAll(s); steps > 10 {
		t.Errorf("one repair took %d steps", steps)
	}
}

func BenchmarkConverge(b *testing.B) {
	for shape := range shapes {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				for b.Loop() {
					s, _ := build(shape, n)
					changeAll(s)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/vertex")
			})
		}
	}
}

func BenchmarkRepair(b *testing.B) {
	for _, n := range []int{10, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s, vertices := build("fan-in", n)
			changeAll(s)
			for b.Loop() {
				s.Dirty(vertices[0], Recheck, epoch)
				changeAll(s)
			}
		})
	}
}
