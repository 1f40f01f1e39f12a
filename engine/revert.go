package engine

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/internal/schema"
)

// revert is the job of a node with a departure. It is a change like any other.
func (r *Run) revert() error {
	if err := r.beginTrial(); err != nil {
		return err
	}
	wasUnready := r.note.Unready
	var err error
	if r.heldBy == "" {
		err = r.revertChanges()
	}
	if err == nil || r.permitted && !r.changed && !wasUnready {
		err = errors.Join(err, r.serveAgain())
	}
	if r.forgives(err) {
		return nil
	}
	r.explainIdleRevert(err)
	if err != nil || r.dry {
		return err
	}
	return r.release()
}

// serveAgain runs the hooks that follow a revert. What is gone may never be ready, so
// that is no failure: the host stays drained, and a warning says so.
func (r *Run) serveAgain() error {
	if r.dry || r.stopped {
		return nil
	}
	err := r.becomeReady()
	if errors.Is(err, errNotReady) && r.ctx.Err() == nil {
		r.Warn("it is reverted, but after_ready does not run: %v", err)
		return nil
	}
	return err
}

func (r *Run) explainIdleRevert(err error) {
	switch {
	case err != nil || r.changed || r.warnings != nil || r.notes != nil:
	case r.heldBy != "":
		r.Note("it stays, since %s holds it too", r.heldBy)
	case r.node.departure.record.NoBackup:
		r.Warn("with backup = false no original was kept, so what tend changed stays as it is")
	default:
		r.Note("there is nothing of tend's to undo")
	}
}

// coveredBy returns a holder that leaves a departure nothing to revert: every part that
// this claimed is claimed by one that counts.
func (p *Program) coveredBy(d *departure, counts func(Holder) bool) (last Holder, covered bool) {
	covered = d.claims.owned > 0
	d.claims.byThing(func(claims []Claim, _ bool) {
		if !covered {
			return
		}
		holders := p.engine.holders(claims[0].Thing, &node{departure: d})
		for _, claim := range claims {
			i := slices.IndexFunc(holders, func(h Holder) bool { return counts(h) && d.yieldsTo(h, claim.Part) })
			if i >= 0 {
				last = holders[i]
			}
			covered = covered && (i >= 0 || claim.Part == PartUse)
		}
	})
	return last, covered
}

// yieldsTo minds that two trees in one place may bring different entries.
func (d *departure) yieldsTo(h Holder, part string) bool {
	if _, claimed := h.Want(part); !claimed || h.Unknown || part != PartTree {
		return claimed && !h.Unknown
	}
	arguments, err := schema.Marshal(h.Resource)
	return err == nil && bytes.Equal(arguments, d.record.Arguments)
}

// finishRevert forgets a resource that has been reverted, unless it is back, or
// a gate has yet to accept that it is gone.
func (p *Program) finishRevert(n *node, now time.Time) {
	d := n.departure
	if d == nil || p.options.DryRun || p.departures[d.key] != d || n.state.Outcome() != sched.Converged {
		return
	}
	p.reverted = true
	if !d.done {
		d.done = true
		p.recheckAround(d, now)
	}
	if n.state.Debt()&sched.Untold == 0 {
		_ = errors.Join(p.ledger.forgetPrevious(d.key), p.forgetIdentity(d)) // at worst they stay until the key is used again
		p.forget(d)
	}
}

// plannedRevertNear returns a revert that a plan has not carried out, and whose
// path holds one of the node's or lies within it. It may be what is in the way.
func (p *Program) plannedRevertNear(n *node) string {
	near := func(own, gone Thing) bool {
		return own.Name != "" && gone.Name != "" && (own == gone || own.holds(gone) || gone.holds(own))
	}
	for _, revert := range p.reverts {
		if revert.departure == nil || revert == n || revert.state.Outcome() != sched.WouldChange {
			continue
		}
		if gone := Path(revert.claims.real); near(Path(n.claims.real), gone) || near(Path(n.claims.written), gone) {
			return revert.vertex.Address
		}
	}
	return ""
}
