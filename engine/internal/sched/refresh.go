package sched

import "slices"

// A change travels as a token. It appears at its vertex (untold) before the
// change is made, rests at each join until that has settled, and ends as a
// refresh owed by a listener. Each move is one atomic update of debts, so a crash
// can repeat a refresh but never lose one, and N sources reach M listeners
// through a join in N+M moves.

// announce passes the token of a converged vertex on, through its gates if any.
func (s *Scheduler) announce(v *Vertex) {
	v.passed = 0
	if !v.Gated() {
		s.tell(v)
		return
	}
	s.askGate(v.gates[0])
}

func (s *Scheduler) tell(v *Vertex) {
	if !v.present {
		return // the token stays in the journal for whoever takes the vertex's place
	}
	v.accept()
	v.untold, v.lingering = false, len(s.placeholders) > 0
	if !s.allBehind {
		s.allBehind = true
		for _, placeholder := range s.placeholders {
			placeholder.behind = true
			s.touch(placeholder)
		}
	}
	for _, listener := range v.listeners {
		s.refresh(listener, v)
	}
	if v.Spec.Shared && !v.relayed {
		s.told = append(s.told, v)
	}
	v.relayed = false
}

// TakeTold returns the shared vertices whose changes were told since the last call.
func (s *Scheduler) TakeTold() []*Vertex {
	told := s.told
	s.told = nil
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
	v.relayed, v.untold = v.relayed || !v.untold, true
	s.touch(v)
	if v.awaitsGate() {
		s.announce(v)
	}
}

func (s *Scheduler) refresh(v, source *Vertex) {
	switch {
	case v.Spec.Placeholder:
		return // the source lingers for the vertices that it stands for
	case v.Spec.Role != Work:
		v.untold = v.untold || v.heard
	default:
		v.causes |= Refresh
		s.wake(v)
	}
	s.command(Command{Op: Refreshed, Vertex: v, Other: source})
	s.touch(v)
}

func (s *Scheduler) saveDebt(v *Vertex) {
	var debt Debt
	if (v.causes|v.carried|v.pledged)&Refresh != 0 && v.Spec.Role == Work {
		debt |= Owed
	}
	if v.untold {
		debt |= Untold
	}
	if v.lingering {
		debt |= Lingering
	}
	if v.behind {
		debt |= Behind
	}
	if debt != v.debt {
		v.debt = debt
		s.command(Command{Op: SaveDebt, Vertex: v})
	}
}
