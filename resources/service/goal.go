package service

import (
	"fmt"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/service/internal/systemd"
)

// goal is how a unit should be, or was. What is unset is not managed.
type goal struct {
	State   string `json:"state,omitempty"`
	Enabled *bool  `json:"enabled,omitempty"`
	Masked  *bool  `json:"masked,omitempty"`
	// Links and Masks are those that a revert makes again.
	Links []systemd.Link `json:"links,omitempty"`
	Masks []systemd.Link `json:"masks,omitempty"`

	refresh systemd.Job
}

func is(flag *bool, value bool) bool { return flag != nil && *flag == value }

// converge takes the steps in an order in which each is possible.
func (c *check) converge(want goal) error {
	return c.runSteps(want, c.load, c.checkUsable, c.rememberFirstState, c.unmask, c.enable, c.activate, c.mask)
}

func (c *check) runSteps(want goal, steps ...func(goal) error) error {
	for _, step := range steps {
		if err := step(want); err != nil {
			return err
		}
	}
	return nil
}

func (c *check) load(goal) error {
	if !c.unit.Outdated {
		return nil
	}
	return c.change(resource.Diff{Field: "unit", Before: "changed on disk", After: "loaded by daemon-reload"}, nil, func() error {
		return c.manager.ReloadFor(c.ctx, c.name)
	})
}

func (c *check) checkUsable(want goal) error {
	needed := want.State == running || is(want.Enabled, true)
	switch {
	case c.unit.Masked() && needed && want.Masked == nil:
		return fmt.Errorf("%s is masked: set masked = false to undo that", c.name)
	case c.unit.Masked(), c.unit.LoadState == "loaded", c.unit.Outdated && c.dry:
		return nil
	case c.unit.LoadState != "not-found" && needed:
		return fmt.Errorf("%s cannot be loaded: %s%s", c.name, c.unit.LoadError, c.run.Commands().Quote([]byte(c.manager.Log(c.ctx, c.name)), nil))
	case needed:
		return fmt.Errorf("unknown unit %s: systemd has no file for it", c.name)
	case c.unit.LoadState == "not-found" && c.cause.Started && !is(want.Masked, true):
		if err := c.run.Neighbours().AwaitAncestors(); err != nil {
			return err
		}
		c.run.Warn("there is no unit %s", c.name)
	}
	return nil
}

// activate refreshes only a unit that was running already: one that it starts is fresh.
func (c *check) activate(want goal) error {
	if want.State == running || want.State == "" && want.refresh != "" {
		if err := c.awaitJobs(); err != nil {
			return err
		}
	}
	diff := resource.Diff{Field: "state", Before: stateOf(c.unit), After: want.State}
	original := resource.Original{Part: "state", State: goal{State: stateOf(c.unit)}}
	if c.unit.State() == "failed" {
		diff.Before = "failed"
	}
	switch {
	case want.State == stopped && !c.unit.Stopped():
		diff.Before = running
		return c.job(systemd.Stop, diff, original)
	case want.State == running && !c.unit.Running():
		return c.job(systemd.Start, diff, original)
	case want.State != stopped && want.refresh != "" && c.unit.Running():
		diff.After = string(want.refresh) + "ed"
		return c.job(want.refresh, diff)
	}
	return nil
}

func stateOf(unit systemd.Unit) string {
	if unit.Running() {
		return running
	}
	return stopped
}
