package resource

import (
	"slices"
)

// DecodeOriginals decodes each of [Backups.Originals] into one state, and returns them.
func DecodeOriginals(run Run, state any) ([]Saved, error) {
	saved, err := run.Backups().Originals()
	for i := 0; err == nil && i < len(saved); i++ {
		err = saved[i].Decode(state)
	}
	return saved, err
}

// ForgetReverted drops the originals that a revert has brought back, so that another holder of
// the thing does not do so again. An undo keeps them.
func ForgetReverted(run Run, saved []Saved) (err error) {
	for i := 0; err == nil && i < len(saved) && !run.Cause().Undoing; i++ {
		err = run.Backups().Forget(saved[i])
	}
	return err
}

// Remaining returns the holders whose parts a revert must leave alone. An undo takes back all
// of one change, so for that there are none.
func Remaining(run Run, thing Thing) Holders {
	if run.Cause().Undoing {
		return nil
	}
	return slices.DeleteFunc(run.Neighbours().Holders(thing), func(h Holder) bool { return !h.Stays() })
}
