package packages

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/resources/packages/internal/manager"
)

// holdPart ends the part of an original that is about the hold alone.
const holdPart = " hold"

// memo is what a revert must know beyond the originals.
type memo struct {
	// Found says of each package whether it was there when tend first looked. Such a
	// one is not tend's to remove, even if tend has had to install it again.
	Found map[string]bool `json:"found,omitempty"`
	// Brought are the others that its transactions installed.
	Brought []string `json:"brought,omitempty"`
	// Displaced are others that they removed, and of which no original was kept.
	Displaced []string `json:"displaced,omitempty"`
}

type original struct {
	manager.Package
	// Displaced says that the package was removed for the sake of another.
	Displaced bool `json:"displaced,omitempty"`
}

func (s *step) originals() (originals []engine.Original) {
	if s.movesFiles() {
		originals = append(originals, engine.Original{Part: s.name, State: s.have})
	}
	if s.movesHold() {
		originals = append(originals, engine.Original{Part: s.name + holdPart, State: s.have})
	}
	return originals
}

func (c *convergence) noteSightings() error {
	known := len(c.memo.Found)
	for _, g := range c.resolved {
		have := c.db.Get(g.name)
		if _, seen := c.memo.Found[have.Name]; !seen && !c.reverting {
			if c.memo.Found == nil {
				c.memo.Found = map[string]bool{}
			}
			c.memo.Found[have.Name] = have.Present()
		}
	}
	if len(c.memo.Found) == known {
		return nil
	}
	return c.run.Remember(c.memo)
}

// noteOutcome also drops the originals of the steps that failed and changed nothing,
// or a revert would remove what somebody then installs by hand.
func (c *convergence) noteOutcome(o *order) error {
	if c.reverting {
		return nil
	}
	saved, err := c.run.Originals()
	for _, original := range saved {
		var was manager.Package
		if original.Decode(&was) == nil && sameState(was, c.db.Get(was.Name)) {
			c.run.Forget(original)
		}
	}
	c.memo.Brought = union(c.memo.Brought, o.brought)
	return errors.Join(err, c.run.Remember(c.memo))
}

func sameState(a, b manager.Package) bool {
	return a.Status == b.Status && a.Version == b.Version && a.Held == b.Held
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (r *resource) Revert(ctx context.Context, run *engine.Run) error {
	saved, err := run.Originals()
	if err != nil || len(saved) == 0 {
		return err
	}
	c, err := r.begin(ctx, run)
	if err != nil {
		return err
	}
	c.reverting = true
	if c.db, err = c.host.database.Get(); err != nil {
		return err
	}
	var goals []goal
	for _, kept := range saved { // in order, so a hold follows its package
		var was original
		err := kept.Decode(&was)
		if err != nil {
			return err
		}
		if was.Displaced && c.db.Get(was.Name).Present() {
			continue // somebody has brought it back
		} else if was.Displaced {
			c.returning = append(c.returning, was.Name)
		}
		if len(goals) == 0 || goals[len(goals)-1].name != was.Name {
			goals = append(goals, goal{name: was.Name})
		}
		if g := &goals[len(goals)-1]; strings.HasSuffix(kept.Part, holdPart) {
			g.hold = &was.Held
		} else {
			c.restore(g, was.Package)
		}
	}
	goals = slices.DeleteFunc(goals, func(g goal) bool { return run.Managed(engine.Package(g.name)) })
	err = c.reach(goals)
	if missing := slices.DeleteFunc(c.memo.Displaced, func(name string) bool { return c.db.Get(name).Present() }); len(missing) > 0 {
		run.Warn("the transaction also removed %s, which a revert does not bring back", strings.Join(missing, ", "))
	}
	return err
}

// restore never purges: that may destroy data which the package has made since.
func (c *convergence) restore(g *goal, was manager.Package) {
	switch {
	case was.Status == manager.Installed && c.db.Get(was.Name).Older != "":
		c.run.Note("the versions of %s stay side by side, since one may be the running kernel", was.Name)
	case was.Status == manager.Installed:
		g.state, g.version = present, was.Version
	case was.Present(), c.memo.Found[was.Name] && !c.run.Undoing():
		c.run.Note("%s stays, since it was there before tend", was.Name)
	default:
		g.state = absent
	}
	if was.Status != manager.Gone && c.db.Get(was.Name).Status == manager.Gone && c.State == purged {
		c.run.Warn("the configuration of %s was purged, which cannot be undone", was.Name)
	}
	// A hold that tend has kept all along, or that it is about to release, is no obstacle.
	if c.Hold != nil {
		g.hold = &was.Held
	}
}
