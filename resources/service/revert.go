package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/tend/tend/engine/resource"
)

type memo struct {
	goal
	// Aliases has the unit that the name stood for, if that was another.
	Aliases map[string]string `json:"aliases,omitempty"`
}

// rememberFirstState remembers the unit as tend first found it. That, and not the state
// before a repair, is what a revert brings back: a service that was running
// before tend must not be stopped because it has crashed once since.
func (c *check) rememberFirstState(goal) error {
	known, err := c.run.State().Recall(new(memo))
	if err != nil || known {
		return err
	}
	var found memo
	found.goal, err = c.current()
	if err != nil {
		return err
	}
	if c.unit.Name != c.name {
		found.Aliases = map[string]string{c.name: c.unit.Name}
	}
	return c.run.State().Remember(found)
}

func (s *service) Revert(ctx context.Context, run resource.Run) error {
	saved, err := s.released(run)
	if err != nil || len(saved) == 0 {
		return err
	}
	want, err := formerState(run, saved)
	if err == nil {
		err = s.restore(ctx, run, want)
	}
	if err != nil {
		return err
	}
	return resource.ForgetReverted(run, saved)
}

// released returns the originals to bring back: while others hold the unit, those of the
// properties that only this block has.
func (s *service) released(run resource.Run) ([]resource.Saved, error) {
	saved, err := run.Backups().Originals()
	others := resource.Remaining(run, s.claim())
	return slices.DeleteFunc(saved, func(o resource.Saved) bool {
		return len(others) > 0 && (others.Hold(o.Part) || !run.Neighbours().Claimed(s.claim(), o.Part))
	}), err
}

func (s *service) restore(ctx context.Context, run resource.Run, want goal) error {
	c, err := s.newCheck(ctx, run)
	if err != nil {
		return err
	}
	if err := c.load(want); err != nil {
		return err
	}
	if c.unit.LoadState != "loaded" && !is(want.Masked, false) && (want.State == running || is(want.Enabled, true)) {
		run.Warn("%s is %s now, so it cannot be started or enabled again", c.name, c.unit.LoadState)
		want.State, want.Enabled = "", nil
	}
	if c.unit.LoadState == "not-found" {
		want.Links = nil
	}
	return c.runSteps(want, c.unmask, c.enable, c.relink, c.activate, c.mask, c.remask)
}

// formerState has only the properties that tend has changed.
func formerState(run resource.Run, saved []resource.Saved) (want goal, err error) {
	for i := 0; err == nil && i < len(saved); i++ {
		err = saved[i].Decode(&want) // each has one property
	}
	var found goal
	if err == nil && !run.Cause().Undoing {
		_, err = run.State().Recall(&found)
	}
	if want.State != "" {
		want.State = cmp.Or(found.State, want.State)
	}
	if want.Enabled != nil && found.Enabled != nil {
		want.Enabled, want.Links = found.Enabled, found.Links
	}
	if want.Masked != nil && found.Masked != nil {
		want.Masked, want.Masks = found.Masked, found.Masks
	}
	return want, err
}
