package sched

import "cmp"

// queue is first in, first out. Entries go stale, so whoever pops one checks it.
type queue struct{ items []*Vertex }

func (q *queue) push(v *Vertex) { q.items = append(q.items, v) }

func (q *queue) pop() *Vertex {
	if len(q.items) == 0 {
		return nil
	}
	v := q.items[0]
	q.items = q.items[1:]
	if len(q.items) == 0 {
		q.items = nil
	}
	return v
}

type priority uint8

const (
	earliest priority = iota
	early
	urgent // repairs pass whatever bulk work is queued
	normal
	priorities
)

func (s *Scheduler) enqueue(v *Vertex) {
	p := normal
	switch {
	case v.stage == Earliest, v.undo:
		p = earliest
	case v.stage == Early:
		p = early
	case v.causes&(Start|Edit) == 0 && v.causes&(external|Refresh) != 0, v.slots != nil:
		p = urgent
	}
	if !v.queued[v.Spec.Lane][p] {
		v.queued[v.Spec.Lane][p] = true
		s.ready[v.Spec.Lane][p].push(v)
	}
}

// dequeue returns a vertex that may start now, or nil.
func (s *Scheduler) dequeue(lane Lane, bulk bool) *Vertex {
	last := urgent
	switch {
	case s.busy[Earliest] > 0:
		last = earliest
	case s.busy[Early] > 0:
		last = early
	case bulk:
		last = normal
	}
	for p := earliest; p <= last; p++ {
		for v := s.ready[lane][p].pop(); v != nil; v = s.ready[lane][p].pop() {
			v.queued[lane][p] = false
			if v.Spec.Lane == lane && v.runnable() && (v.undo || !s.stopped) && !s.waitForSameKey(v) {
				return v
			}
		}
	}
	return nil
}

func (v *Vertex) keys() [3]string {
	return [3]string{v.Name, v.Spec.Key, cmp.Or(v.Spec.Series, v.Name)}
}

// occupant returns the vertex whose job has one of v's keys, if any.
func (s *Scheduler) occupant(v *Vertex) *Vertex {
	keys := v.keys()
	return cmp.Or(s.active[keys[0]], s.active[keys[1]], s.active[keys[2]])
}

// waitForSameKey parks v behind such a job, and reports whether there is one.
func (s *Scheduler) waitForSameKey(v *Vertex) bool {
	other := s.occupant(v)
	if other != nil {
		other.next = append(other.next, v)
	}
	return other != nil
}

func (s *Scheduler) occupy(v *Vertex) [3]string {
	for _, key := range v.keys() {
		s.active[key] = v
	}
	return v.keys()
}

func (s *Scheduler) vacate(job Job) {
	for _, key := range job.keys {
		delete(s.active, key)
	}
	s.worklist = append(s.worklist, job.Vertex.next...)
	job.Vertex.next = nil
}
