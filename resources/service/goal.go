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

// reach takes the steps in an order in which each is possible.
func (v *visit) reach(want goal) error {
	return v.take(want, v.load, v.checkUsable, v.noteSighting, v.unmask, v.enable, v.activate, v.mask)
}

func (v *visit) take(want goal, steps ...func(goal) error) error {
	for _, step := range steps {
		if err := step(want); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) load(goal) error {
	if !v.unit.Outdated {
		return nil
	}
	return v.change(resource.Diff{Field: "unit", Before: "changed on disk", After: "loaded by daemon-reload"}, nil, func() error {
		return v.manager.ReloadFor(v.ctx, v.name)
	})
}

func (v *visit) checkUsable(want goal) error {
	needed := want.State == running || is(want.Enabled, true)
	switch {
	case v.unit.Masked() && needed && want.Masked == nil:
		return fmt.Errorf("%s is masked: set masked = false to undo that", v.name)
	case v.unit.Masked(), v.unit.LoadState == "loaded", v.unit.Outdated && v.run.Info().Dry:
		return nil
	case v.unit.LoadState != "not-found" && needed:
		return fmt.Errorf("%s cannot be loaded: %s%s", v.name, v.unit.LoadError, v.run.Commands().Quote([]byte(v.manager.Log(v.ctx, v.name)), nil))
	case needed:
		return fmt.Errorf("unknown unit %s: systemd has no file for it", v.name)
	case v.unit.LoadState == "not-found" && v.run.Cause().Started && !is(want.Masked, true):
		if err := v.run.Neighbours().AwaitAncestors(); err != nil {
			return err
		}
		v.run.Warn("there is no unit %s", v.name)
	}
	return nil
}

// activate refreshes only a unit that was running already: one that it starts is fresh.
func (v *visit) activate(want goal) error {
	if want.State == running || want.State == "" && want.refresh != "" {
		if err := v.settle(); err != nil {
			return err
		}
	}
	diff := resource.Diff{Field: "state", Before: stateOf(v.unit), After: want.State}
	original := resource.Original{Part: "state", State: goal{State: stateOf(v.unit)}}
	if v.unit.State() == "failed" {
		diff.Before = "failed"
	}
	switch {
	case want.State == stopped && !v.unit.Stopped():
		diff.Before = running
		return v.job(systemd.Stop, diff, original)
	case want.State == running && !v.unit.Running():
		return v.job(systemd.Start, diff, original)
	case want.State != stopped && want.refresh != "" && v.unit.Running():
		diff.After = string(want.refresh) + "ed"
		return v.job(want.refresh, diff)
	}
	return nil
}

func stateOf(unit systemd.Unit) string {
	if unit.Running() {
		return running
	}
	return stopped
}
