package file

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tend/tend/engine/resource"
)

// A liveChange is the half of a setting that the kernel holds.
type liveChange struct {
	diffs     []resource.Diff
	paths     []string
	removed   []string
	originals []resource.Original
	// undo follows apply if the setting cannot be stored.
	apply, undo func() error
}

// change makes both halves, of which either may be nil, or neither. The kernel goes
// first, so that nothing is stored that it refuses.
func (j job) change(live *liveChange, stored *amendment) error {
	switch {
	case stored == nil && live == nil:
		return nil
	case stored == nil:
		return j.run.Change(resource.Change{Diff: live.diffs, Paths: live.paths, Removed: live.removed, Originals: live.originals, Apply: live.apply})
	}
	ticket := edits.expect(stored)
	defer ticket.release()
	c := resource.Change{Diff: stored.diffs, Paths: stored.paths(), Overwrites: stored.overwrites(), Originals: stored.originals, Apply: func() error { return stored.apply(ticket) }}
	if live != nil {
		c.Diff, c.Originals = slices.Concat(live.diffs, c.Diff), slices.Concat(live.originals, c.Originals)
		c.Paths = slices.Concat(live.paths, c.Paths)
		c.Apply = func() error { return live.applyWith(func() error { return stored.apply(ticket) }) }
	}
	return j.run.Change(c)
}

func (live *liveChange) applyWith(store func() error) error {
	unstuck := live.apply()
	if unstuck != nil && !errors.Is(unstuck, resource.ErrNotConverging) {
		return unstuck
	}
	err := store()
	if err == nil {
		return unstuck
	}
	if undoErr := live.undo(); undoErr != nil {
		return fmt.Errorf("%v; the live change stays: %v", err, undoErr) // neither is untouched now
	}
	return err
}

// livePart names the original of what the kernel holds.
const livePart = "live"

// storedIn returns the path of a setting's edit, which is empty if it has none.
func storedIn(path string, persist bool) string {
	if persist {
		return path
	}
	return ""
}

// revertSetting takes the plan for a return to the kernel's former state.
func revertSetting[State any](j job, setting resource.Thing, l Lines, returnTo func(State) (*liveChange, error)) error {
	originals, err := j.run.Backups().Originals()
	if err != nil {
		return err
	}
	held := !j.run.Cause().Undoing && holders(j.run.Neighbours().Holders(setting)).staying().hold(livePart)
	if i := slices.IndexFunc(originals, func(saved resource.Saved) bool { return saved.Part == livePart && saved.Of == resource.Thing{} }); i >= 0 && !held {
		var was State
		if err := originals[i].Decode(&was); err != nil {
			return err
		}
		live, err := returnTo(was)
		if err == nil {
			err = j.change(live, nil)
		}
		if err != nil {
			return err
		}
	}
	return l.Revert(j.ctx, j.run)
}
