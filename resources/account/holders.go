package account

import (
	"slices"

	"github.com/tend/tend/engine/resource"
)

// sharer is another block that declares the same account.
type sharer[R resource.Resource] struct {
	resource.Holder
	arguments R
}

// makers returns the other blocks that want an account to exist.
func makers[R resource.Resource](run resource.Run, account resource.Thing) (all []sharer[R]) {
	for _, h := range run.Neighbours().Holders(account) {
		arguments, ok := h.Resource.(R)
		state, _ := h.Want(resource.PartState)
		if ok && h.Status == resource.Declared && state == present && !run.Cause().Reverting {
			all = append(all, sharer[R]{h, arguments})
		}
	}
	return all
}

// stayers are the holders whose parts a revert must leave.
type stayers []resource.Holder

// stayersOf finds none for an undo, which takes back all of one change.
func stayersOf(run resource.Run, account resource.Thing) stayers {
	return slices.DeleteFunc(run.Neighbours().Holders(account), func(h resource.Holder) bool { return !h.Stays() || run.Cause().Undoing })
}

func (all stayers) hold(part string) bool {
	return slices.ContainsFunc(all, func(h resource.Holder) bool { return h.Holds(part) })
}

// forgetOriginals drops the chosen ones of an account, which others may go on holding.
func forgetOriginals(run resource.Run, chosen func(part string) bool) error {
	saved, err := run.Backups().Originals()
	for i := 0; err == nil && i < len(saved) && !run.Cause().Undoing; i++ {
		if chosen(saved[i].Part) {
			err = run.Backups().Forget(saved[i])
		}
	}
	return err
}

func everyPart(string) bool { return true }
