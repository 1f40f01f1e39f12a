package fsedit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tend/tend/engine/resource"
)

// A LiveChange is the half of a setting that the kernel holds.
type LiveChange struct {
	Diffs     []resource.Diff
	Paths     []string
	Removed   []string
	Originals []resource.Original
	// Undo follows apply if the setting cannot be stored.
	Apply, Undo func() error
}

// Change makes the change, unless it is nil, and stores nothing.
func (live *LiveChange) Change(run resource.Run) error {
	if live == nil {
		return nil
	}
	return run.Change(resource.Change{Diff: live.Diffs, Paths: live.Paths, Removed: live.Removed, Originals: live.Originals, Apply: live.Apply})
}

// change makes both halves, of which either may be nil, or neither. The kernel goes
// first, so that nothing is stored that it refuses.
func (j job) change(live *LiveChange, stored *lineEdit) error {
	if stored == nil {
		return live.Change(j.run)
	}
	pending := edits.expect(stored)
	defer pending.release()
	c := resource.Change{Diff: stored.diffs, Paths: stored.paths(), Overwrites: stored.overwrites(), Originals: stored.originals, Apply: func() error { return stored.apply(pending) }}
	if live != nil {
		c.Diff, c.Originals = slices.Concat(live.Diffs, c.Diff), slices.Concat(live.Originals, c.Originals)
		c.Paths = slices.Concat(live.Paths, c.Paths)
		c.Apply = func() error { return live.applyWith(func() error { return stored.apply(pending) }) }
	}
	return j.run.Change(c)
}

func (live *LiveChange) applyWith(store func() error) error {
	unconverged := live.Apply()
	if unconverged != nil && !errors.Is(unconverged, resource.ErrNotConverging) {
		return unconverged
	}
	err := store()
	if err == nil {
		return unconverged
	}
	if undoErr := live.Undo(); undoErr != nil {
		return fmt.Errorf("%v; the live change stays: %v", err, undoErr) // neither is untouched now
	}
	return err
}

// LivePart names the original of what the kernel holds.
const LivePart = "live"

// StoredIn returns the path of a setting's edit, which is empty if it has none.
func StoredIn(path string, persist bool) string {
	if persist {
		return path
	}
	return ""
}

// RevertSetting reverts a setting that is both in the kernel and in a file. returnTo is given the
// kernel's original state, and plans the change back to that.
func RevertSetting[State any](ctx context.Context, run resource.Run, setting resource.Thing, l Lines, returnTo func(State) (*LiveChange, error)) error {
	originals, err := run.Backups().Originals()
	if err != nil {
		return err
	}
	held := !run.Cause().Undoing && holders(run.Neighbours().Holders(setting)).staying().hold(LivePart)
	i := slices.IndexFunc(originals, func(saved resource.Saved) bool { return saved.Part == LivePart && saved.Of == resource.Thing{} })
	if i >= 0 && !held {
		var was State
		if err := originals[i].Decode(&was); err != nil {
			return err
		}
		live, err := returnTo(was)
		if err == nil {
			err = live.Change(run)
		}
		if err != nil {
			return err
		}
	}
	return l.Revert(ctx, run)
}

// RememberLive stores a memo of the kernel's half of a setting, beside that of its lines.
func RememberLive(run resource.Run, memo any) error {
	encoded, err := json.Marshal(memo)
	if err != nil {
		return err
	}
	return updateMemo(run, func(m *linesMemo) { m.Live = encoded })
}

// RecallLive returns what the resource has remembered of the kernel's half of its setting, or nil.
func RecallLive[Memo any](run resource.Run) (memo *Memo, err error) {
	var m linesMemo
	_, err = run.State().Recall(&m)
	if err == nil && m.Live != nil {
		err = json.Unmarshal(m.Live, &memo)
	}
	return memo, err
}
