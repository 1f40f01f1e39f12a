package engine

import (
	"bytes"
	"cmp"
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
		err = r.revertBesideOthers()
	}
	if err == nil || r.permitted && !r.changed && !wasUnready {
		err = errors.Join(err, r.serveAgain())
	}
	if r.forgives(err) {
		return nil
	}
	r.explainIdleRevert(err)
	switch {
	case err != nil:
		return err
	case r.dry:
		return r.planRelease()
	}
	return r.release()
}

// revertBesideOthers minds that reverts which run at once may each leave a path to the
// other. The last to end looks again.
func (r *Run) revertBesideOthers() error {
	if r.dry {
		return r.revertChanges()
	}
	shared := r.setYielded(false, r.claims.subjects())
	if err := r.revertChanges(); err != nil {
		return err
	}
	still := r.setYielded(true, shared)
	for _, thing := range shared {
		if slices.Contains(still, thing) {
			continue
		}
		if left, err := r.hasOriginals(thing); err != nil || left {
			return cmp.Or(err, r.revertChanges())
		}
	}
	return nil
}

// setYielded returns those of some paths that others are yet to give up.
func (r *Run) setYielded(yielded bool, things []Thing) (shared []Thing) {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	r.node.departure.yielded = yielded
	for _, thing := range things {
		if thing.IsPath() && slices.ContainsFunc(e.holders(thing, r.node), func(h Holder) bool { return !h.Stays() }) {
			shared = append(shared, thing)
		}
	}
	return shared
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
func (p *Program) coveredBy(d *departure, counts func(Holder) bool) (first Holder, covered bool) {
	covered = d.claims.owned > 0
	d.claims.byThing(func(claims []Claim, _ bool) {
		if !covered {
			return
		}
		holders := p.engine.holders(claims[0].Thing, &node{departure: d})
		for _, claim := range claims {
			i := slices.IndexFunc(holders, func(h Holder) bool { return counts(h) && d.yieldsTo(h, claim.Part) })
			if i >= 0 && first.Address == "" {
				first = holders[i]
			}
			covered = covered && (i >= 0 || claim.Part == PartUse)
		}
	})
	return first, covered
}

// outlastedBy reports whether a holder stays, or is a twin whose revert is yet to start.
// What depends on that twin may still need the thing.
func (n *node) outlastedBy(h Holder) bool {
	if h.Stays() || h.program != n.program || h.key != n.key {
		return h.Stays()
	}
	twin := n.program.nodes[revertPrefix+h.record]
	return twin != nil && !twin.state.Started()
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
		p.recheckAround(d.claims, now)
	}
	if n.state.Debt()&sched.Untold == 0 {
		_ = errors.Join(p.ledger.forgetPrevious(d.key), p.forgetIdentity(d)) // at worst they stay until the key is used again
		p.forget(d)
	}
}

// plannedRevertNear returns a revert that a plan has not carried out, and whose
// path holds one of the node's, lies within it or may lead to it. It may be what is in the way.
func (p *Program) plannedRevertNear(n *node) string {
	near := func(own, gone Thing) bool {
		return own.Name != "" && gone.Name != "" && (own == gone || own.holds(gone) || gone.holds(own))
	}
	for _, revert := range p.reverts {
		if revert.departure == nil || revert == n || revert.state.Outcome() != sched.WouldChange {
			continue
		}
		gone := Path(revert.claims.real)
		_, isLink := p.links[gone.Name]
		if near(Path(n.claims.real), gone) || near(Path(n.claims.written), gone) || isLink && n.claims.real != n.claims.written {
			return revert.vertex.Address
		}
	}
	return ""
}
