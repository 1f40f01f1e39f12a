package sched

import "slices"

// A change travels as a token. It appears at its vertex (unnotified) before the
// change is made, rests at each join until that has settled, and ends as a
// refresh owed by a listener. Each move is one atomic update of what is pending, so a crash
// can repeat a refresh but never lose one, and N sources reach M listeners
// through a join in N+M moves.

// announce passes the token of a converged vertex on, through its gates if any.
func (s *Scheduler) announce(v *Vertex) {
	v.passed = 0
	if !v.Gated() {
		s.notify(v)
		return
	}
	s.askGate(v.gates[0])
}

func (s *Scheduler) notify(v *Vertex) {
	if !v.present {
		return // the token stays in the journal for whoever takes the vertex's place
	}
	v.accept()
	v.unnotified, v.awaitsPlaceholders = false, len(s.placeholders) > 0
	if !s.allMissedChange {
		s.allMissedChange = true
		for _, placeholder := range s.placeholders {
			placeholder.missedChange = true
			s.touch(placeholder)
		}
	}
	for _, listener := range v.listeners {
		s.refresh(listener, v)
	}
	if v.Spec.Shared && !v.relayed {
		s.notified = append(s.notified, v)
	}
	v.relayed = false
}

// TakeNotified returns the shared vertices whose changes were notified since the last call.
func (s *Scheduler) TakeNotified() []*Vertex {
	told := s.notified
	s.notified = nil
	return told
}

// Relay refreshes the listeners of a vertex, for a change that another has made for it.
// Its gates judge that change first, unless all have.
func (s *Scheduler) Relay(v, maker *Vertex) {
	defer s.settle()
	if !slices.ContainsFunc(v.gates, func(gate *Vertex) bool { return !slices.Contains(maker.gates, gate) }) {
		for _, listener := range v.listeners {
			s.refresh(listener, v)
		}
		return
	}
	v.relayed, v.unnotified = v.relayed || !v.unnotified, true
	s.touch(v)
	if v.awaitsGate() {
		s.announce(v)
	}
}

func (s *Scheduler) refresh(v, source *Vertex) {
	switch {
	case v.Spec.Placeholder:
		return // the source keeps its change for the vertices that it stands for
	case v.Spec.Role != Work:
		v.unnotified = v.unnotified || v.hasListeners
	default:
		v.causes |= Refresh
		s.wake(v)
	}
	s.command(Command{Op: Refreshed, Vertex: v, Other: source})
	s.touch(v)
}

func (s *Scheduler) savePending(v *Vertex) {
	var pending Pending
	if (v.causes|v.active|v.unverified)&Refresh != 0 && v.Spec.Role == Work {
		pending |= RefreshDue
	}
	if v.unnotified {
		pending |= Unnotified
	}
	if v.awaitsPlaceholders {
		pending |= AwaitsPlaceholders
	}
	if v.missedChange {
		pending |= MissedChange
	}
	if pending != v.pending {
		v.pending = pending
		s.command(Command{Op: SavePending, Vertex: v})
	}
}
