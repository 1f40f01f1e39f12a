package sched

import (
	"cmp"
	"slices"
)

// A vertex may have several gates, as a block in a module does. Its token passes them
// from the inside out, and any of them may have its change undone.

func (s *Scheduler) askGate(gate *Vertex) {
	gate.causes |= Refresh
	s.touch(gate)
}

// closeGate passes the changed members on, or has them undone.
func (s *Scheduler) closeGate(gate *Vertex, outcome Outcome) {
	gate.active = 0
	for _, member := range gate.Members() {
		s.touch(member)
		switch {
		case outcome == Deferred || !member.unnotified || member.running || member.undo:
		case outcome == Failed:
			member.undo, member.hold = true, free
			member.active, member.unverified = member.active|member.unverified, 0
			s.undoing = append(s.undoing, member)
		case member.awaitsGate() && member.gates[member.passed] == gate:
			s.pass(member)
		}
	}
	s.orderUndos()
}

// awaitsGate reports whether only its gate keeps the listeners of a change from being notified.
func (v *Vertex) awaitsGate() bool {
	return v.unnotified && !v.running && !v.undo && (v.outcome == Converged || v.outcome == WouldChange)
}

func (s *Scheduler) pass(member *Vertex) {
	if member.passed+1 < len(member.gates) {
		member.passed++
		s.askGate(member.gates[member.passed])
		return
	}
	s.command(Command{Op: Verified, Vertex: member})
	s.notify(member)
}

// orderUndos lets those undos start that no later change may rest on, so that each finds the
// state that its change left. Of changes in an earlier process only the depth is known.
func (s *Scheduler) orderUndos() {
	s.undoing = slices.DeleteFunc(s.undoing, func(v *Vertex) bool { return !v.undo || !v.present })
	slices.SortStableFunc(s.undoing, func(a, b *Vertex) int { return cmp.Or(b.permit-a.permit, b.depth-a.depth) })
	deepest, later := 0, map[string]bool{}
	s.undosDue = 0
	for _, v := range s.undoing {
		key := cmp.Or(v.Spec.Series, v.Spec.Key)
		v.undoWaits = v.depth < deepest || later[key]
		deepest, later[key] = max(deepest, v.depth), true
		if !v.undoWaits {
			s.undosDue++
			s.touch(v)
		}
	}
}

func (s *Scheduler) endUndo() {
	s.undosDue--
	if s.undosDue <= 0 {
		s.orderUndos()
	}
}

// retryTogether wakes all the members that a vertex's gates rejected. They may only be
// valid together, as a certificate and its key are.
func (s *Scheduler) retryTogether(v *Vertex) {
	for _, gate := range v.gates {
		for _, member := range gate.parents {
			if member.rejected {
				member.rejected = false
				s.wake(member)
				s.touch(member)
			}
		}
	}
}
