package account

import (
	"slices"

	"github.com/tend/tend/engine"
)

// sharer is another block that declares the same account.
type sharer[R engine.Resource] struct {
	engine.Holder
	arguments R
}

// makers returns the other blocks that want an account to exist.
func makers[R engine.Resource](run *engine.Run, account engine.Thing) (all []sharer[R]) {
	for _, h := range run.Holders(account) {
		arguments, ok := h.Resource.(R)
		state, _ := h.Want(engine.PartState)
		if ok && h.Tenure == engine.Declared && state == present && !run.Reverting() {
			all = append(all, sharer[R]{h, arguments})
		}
	}
	return all
}

// stayers are the holders whose parts a revert must leave.
type stayers []engine.Holder

// stayersOf finds none for an undo, which takes back all of one change.
func stayersOf(run *engine.Run, account engine.Thing) stayers {
	return slices.DeleteFunc(run.Holders(account), func(h engine.Holder) bool { return !h.Stays() || run.Undoing() })
}

func (all stayers) hold(part string) bool {
	return slices.ContainsFunc(all, func(h engine.Holder) bool { return h.Holds(part) })
}

// forgetOriginals drops the chosen ones of an account, which others may go on holding.
func forgetOriginals(run *engine.Run, chosen func(part string) bool) error {
	saved, err := run.Originals()
	for i := 0; err == nil && i < len(saved) && !run.Undoing(); i++ {
		if chosen(saved[i].Part) {
			err = run.Forget(saved[i])
		}
	}
	return err
}

func everyPart(string) bool { return true }
