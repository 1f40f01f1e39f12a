package sched

import "slices"

// Edge orders two vertices.
type Edge struct {
	From, To *Vertex
	Type     EdgeType
}

// EdgeType says what an edge carries besides order.
type EdgeType uint8

const (
	// Orders carries nothing.
	Orders EdgeType = iota
	// Refreshes makes To a listener of From.
	Refreshes
	// Verifies makes From a member of the gate To, which also listens to it.
	Verifies
)

// Rewire replaces the graph. The vertices come in an order in which every edge
// points forward. Those that were there before keep their state and are not run
// again. A job of one that is gone runs to its end.
func (s *Scheduler) Rewire(vertices []*Vertex, edges []Edge) {
	late := lateEdges(edges)
	placeholders := s.placeholders
	s.emptyQueues()
	s.connect(vertices, edges)
	s.derive()
	if slices.ContainsFunc(placeholders, func(v *Vertex) bool { return v.missedChange && (!v.present || !v.Spec.Placeholder) }) {
		for _, e := range late {
			s.refresh(e.To, e.From)
		}
	}
	for _, v := range vertices {
		v.awaitsPlaceholders = v.awaitsPlaceholders && len(s.placeholders) > 0
		v.missedChange = v.missedChange && v.Spec.Placeholder
		// The gate that it waits for may be gone, or be a new one.
		switch {
		case !v.awaitsGate():
		case !v.Gated():
			s.pass(v)
		case !v.isBeingVerified():
			s.announce(v)
		}
		v.passed = max(0, min(v.passed, len(v.gates)-1))
	}
	s.orderUndos()
	s.worklist = append(s.worklist[:0], vertices...)
	s.settle()
}

// lateEdges returns the refresh edges by which a vertex that was not known when
// a change was notified would have been refreshed.
func lateEdges(edges []Edge) (late []Edge) {
	for _, e := range edges {
		if e.Type == Refreshes && e.From.awaitsPlaceholders && (!e.To.present || e.To.wasPlaceholder) {
			late = append(late, e)
		}
	}
	return late
}

// connect rebuilds the edges and zeroes every counter. Reconciling the vertices
// in order then sees each one's parents before itself.
func (s *Scheduler) connect(vertices []*Vertex, edges []Edge) {
	for _, v := range s.vertices {
		v.present = false
		v.parents, v.children, v.listeners, v.gates = nil, nil, nil, nil
	}

	s.vertices, s.placeholders, s.busy, s.allMissedChange = vertices, nil, [stages]int{}, false
	s.tallies = [tallies]int{fine: len(vertices)}
	for _, v := range vertices {
		v.present, v.status, v.origin, v.tally, v.parentsIn = true, settled, nil, fine, [statuses]int32{}
		v.wasPlaceholder = v.Spec.Placeholder
		if v.wasPlaceholder {
			s.placeholders = append(s.placeholders, v)
		}
	}
	for _, e := range edges {
		e.From.children = append(e.From.children, e.To)
		e.To.parents = append(e.To.parents, e.From)
		if e.Type != Orders {
			e.From.listeners = append(e.From.listeners, e.To)
		}
		if e.Type == Verifies {
			e.From.gates = append(e.From.gates, e.To)
		}
	}
}

// derive works out what follows for each vertex from its ancestors and descendants.
func (s *Scheduler) derive() {
	for _, v := range s.vertices {
		v.stage, v.depth = v.Spec.Stage, len(s.vertices)
		if v.Spec.Reverts {
			v.depth = 0
		}
		for _, parent := range v.parents {
			v.stage, v.depth = min(v.stage, parent.stage), max(v.depth, parent.depth+1)
		}
	}
	hears := func(listener *Vertex) bool { return listener.Spec.Role == Work || listener.hasListeners }
	for _, v := range slices.Backward(s.vertices) {
		v.hasListeners = v.Gated() || slices.ContainsFunc(v.listeners, hears)
	}
}

// emptyQueues is needed because lanes, priorities and limits may have changed.
// Whoever stood in a queue finds its new place when it is reconciled.
func (s *Scheduler) emptyQueues() {
	s.ready = [Lanes][priorities]queue{}
	for _, sem := range s.semaphores {
		sem.waiting = queue{}
	}
	for _, v := range s.vertices {
		v.queued = [Lanes][priorities]bool{}
		if v.hold == queuing {
			v.hold = free
		}
		if !v.running {
			s.release(v)
		}
	}
}
