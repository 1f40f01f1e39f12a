package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// Change is something that a resource needs done.
type Change struct {
	Diff []Diff
	// Paths are all that Apply makes, changes or removes.
	Paths []string
	// Replaced are those of them that become another type of entry, or lead elsewhere, and
	// Removed those that go.
	Replaced, Removed []string
	// Stops says that the change leaves nothing running that could become ready.
	Stops bool
	// Originals describe what Apply replaces.
	Originals []Original
	// Interim are the memos from before Apply until [Run.RememberOf]. They are what a
	// crash leaves, so they must hold whether or not the change was made.
	Interim []Memo
	// Overwrites lists what Apply destroys of others' work, for the history.
	Overwrites []Overwrite
	// Apply makes the change. It should set the new outputs.
	Apply func() error
	// Outputs is what the outputs will be, if that can be told beforehand. It
	// lets a plan see past this resource.
	Outputs any
}

// errDeferred ends a run that may not change anything yet.
var errDeferred = errors.New("the change must wait")

// Change makes a change, or in a dry run only notes it. Before Apply is called
// the resource holds its slots, and the originals and the refreshes that the
// change will owe are durable. The resource must return any error from it.
func (r *Run) Change(c Change) error {
	if r.vertex.isData() {
		return errors.New("a data source cannot change anything")
	}
	r.asked = true
	if r.dry {
		r.paths, r.replaced = append(r.paths, c.Paths...), append(r.replaced, c.Replaced...)
		r.removed = append(r.removed, c.Removed...)
		r.changes, r.changed, r.predicted = append(r.changes, c.Diff...), true, c.Outputs
		return nil
	}
	if err := r.begin(); err != nil {
		return err
	}
	takeBack, err := r.journalAhead(c)
	if err != nil {
		return errors.Join(fmt.Errorf("nothing was changed, as it could not be journaled: %w", err), takeBack())
	}
	return r.apply(c, takeBack)
}

// journalAhead makes durable what a crash in the change would need. takeBack is for
// a change that is not made after all.
func (r *Run) journalAhead(c Change) (takeBack func() error, err error) {
	fresh, err := r.saveOriginals(c.Originals)
	restoreMemo := func() {}
	if err == nil {
		restoreMemo, err = r.rememberAhead(c.Interim)
	}
	if err == nil && r.mustSync {
		err = r.Sync()
	}
	return func() error {
		restoreMemo()
		return r.discard(fresh)
	}, err
}

func (r *Run) apply(c Change, takeBack func() error) error {
	changedBefore := r.changed
	r.stopped = r.stopped || c.Stops
	r.touched, r.changed = true, true // also if Apply panics
	overwritten := r.readOverwrites(c.Overwrites)
	err := c.Apply()
	if errors.As(err, new(untouched)) {
		r.changed = changedBefore
		return errors.Join(err, takeBack())
	}
	r.changes = append(r.changes, c.Diff...)
	r.paths = append(r.paths, c.Paths...)
	r.keepOverwritten(overwritten)
	return err
}

// begin does what comes before a run's first change.
func (r *Run) begin() error {
	if r.permitted {
		return nil
	}
	lifecycle := r.vertex.Lifecycle
	hooked := !r.job.Undo
	if err := r.permitChange(hooked && lifecycle.awaitsReady()); err != nil {
		return err
	}
	if err := r.beginTrial(); err != nil {
		return err
	}
	if !hooked || lifecycle.BeforeChange.IsZero() {
		return nil
	}
	if err := r.Sync(); err != nil {
		return err
	}
	r.touched = true
	return r.hook("before_change", lifecycle.BeforeChange)
}

// permitChange gets leave to change: the scheduler's, and then the cluster's.
func (r *Run) permitChange(unready bool) error {
	if err := r.permit(); err != nil {
		return err
	}
	p := r.program
	err := r.takeClusterSlots()
	if err == nil {
		err = r.announceChange(unready)
	}
	if err == nil && !unready {
		return nil
	}
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	if r.permitted = err == nil; r.permitted {
		r.note.Unready, r.mustSync = true, true
		p.amendNote(r.node.state.Name, func(n *note) { n.Unready = true })
	}
	return err
}

// permit asks the scheduler for leave to change, which includes the host's slots.
func (r *Run) permit() error {
	p := r.program
	p.engine.mu.Lock()
	defer p.engine.unlock()
	heldSince := r.node.hold != nil && !r.dry && !r.job.Undo
	if r.deferred = r.deferred || heldSince || !p.scheduler.Permit(r.job, time.Now()); r.deferred {
		return errDeferred
	}
	r.permitted, r.mustSync = true, r.node.state.Debt()&sched.Untold != 0
	return nil
}

// Sync waits until all that the run has journaled is durable. [Run.Remember]
// alone gets there a moment later.
func (r *Run) Sync() error {
	r.mustSync = false
	for _, l := range r.ledgers() {
		if l == r.program.ledger {
			continue
		}
		if err := l.flush(); err != nil {
			return err
		}
	}
	if !r.program.ledger.needsFlush() {
		return nil
	}
	return r.program.commits.Do(r, struct{}{})
}
