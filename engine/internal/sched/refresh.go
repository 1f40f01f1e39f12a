package sched

// A change travels as a token. It appears at its vertex (untold) before the
// change is made, rests at each join until that has settled, and ends as a
// refresh owed by a listener. Each move is one atomic update of debts, so a crash
// can repeat a refresh but never lose one, and N sources reach M listeners
// through a join in N+M moves.

// announce passes the token of a converged vertex on, through its gate if any.
func (s *Scheduler) announce(v *Vertex) {
	if v.gate == nil {
		s.tell(v)
		return
	}
	v.gate.causes |= Refresh
	s.touch(v.gate)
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

// closeGate tells the listeners of the changed members, or has those undone.
func (s *Scheduler) closeGate(gate *Vertex, verdict Outcome) {
	gate.carried = 0
	for _, member := range gate.Members() {
		s.touch(member)
		switch {
		case verdict == Deferred || !member.untold || member.running || member.undo:
		case verdict == Failed:
			member.undo, member.hold = true, free
			member.carried, member.pledged = member.carried|member.pledged, 0
		case member.awaitsGate():
			s.pass(member)
		}
	}
}

// awaitsGate reports whether only a verdict keeps a change from being told.
func (v *Vertex) awaitsGate() bool {
	return v.untold && !v.running && !v.undo && (v.outcome == Converged || v.outcome == WouldChange)
}

func (s *Scheduler) pass(member *Vertex) {
	s.command(Command{Op: Verified, Vertex: member})
	s.tell(member)
}

// retryTogether wakes all the members that a gate rejected. They may only be
// valid together, as a certificate and its key are.
func (s *Scheduler) retryTogether(gate *Vertex) {
	if gate == nil {
		return
	}
	for _, member := range gate.parents {
		if member.rejected {
			member.rejected = false
			s.wake(member)
			s.touch(member)
		}
	}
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
