package agent

import (
	"context"
	"slices"
	"time"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
)

// admit reports whether a change may be made now. If not, the run hears of the next turn,
// and changed is called whenever the number of those that wait changes.
func (s *standing) admit(run resource.Run, impact engine.Impact, changed func()) bool {
	refused := false // guarded by the lock
	run.Worker().Subscribe(func(turn func()) func() {
		cancel := s.turns.Listen(func() {
			s.mu.Lock()
			waits := refused
			s.mu.Unlock()
			if waits {
				turn()
			}
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		refused = !s.follower.Permits(run.Info().Address, impact.Paced)
		if !refused {
			s.noteChange(run.Info().Address)
			return cancel
		}
		s.waiting++
		changed()
		return func() {
			cancel()
			s.mu.Lock()
			defer s.mu.Unlock()
			s.waiting--
			changed()
		}
	})
	return !refused
}

// noteChange needs the lock. A turn cannot end before the next summary.
func (s *standing) noteChange(address string) {
	if !s.follower.Changing {
		return
	}
	if s.begun == nil {
		s.begun = map[string]bool{}
	}
	s.summary, s.begun[address] = nil, true
}

// turnWait is the wait of a change for its host's turn.
type turnWait struct{}

func (turnWait) Error() string {
	return "it keeps to the deployment's pace, and this host's turn has yet to come"
}

// WaitUntil makes it a wait without end.
func (turnWait) WaitUntil() time.Time { return time.Time{} }

// Admit implements [engine.Pacer].
func (u *unit) Admit(ctx context.Context, run resource.Run, impact engine.Impact) error {
	if u.crew.part == cluster.ClusterPart {
		return nil
	}
	impact.Paced = impact.Paced && !u.holdsSlot(ctx, run)
	if !u.standing.admit(run, impact, u.waiter.Wake) {
		return turnWait{}
	}
	if impact.Disruptive {
		run.Worker().Idle(func() { u.crew.member.StopServing(ctx, u.name) })
	}
	return nil
}

// holdsSlot reports whether the program is in the middle of a change under a cluster semaphore,
// as after a repair that failed. It then waits for no turn, since the host that has the turn
// may be waiting for the slot.
func (u *unit) holdsSlot(ctx context.Context, run resource.Run) bool {
	follower, _ := u.standing.current()
	if follower.Changing {
		return false
	}
	held, err := u.crew.member.OwnSlots(ctx, run.Worker())
	return err == nil && slices.ContainsFunc(held, func(slot etcd.Slot) bool { return slot.Program == u.runner.cluster.ID })
}

// Damaged implements [engine.Pacer]. Other failures leave the host serving: bad data brings
// them to all hosts at once, outside any wave.
func (u *unit) Damaged() { u.setServing(false) }
