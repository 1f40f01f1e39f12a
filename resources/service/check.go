package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/wait"
	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/service/internal/systemd"
)

// check compares one unit with its goal, to converge or to revert it.
type check struct {
	ctx        context.Context
	run        resource.Run
	cause      resource.Cause
	dry        bool
	manager    *systemd.Manager
	needsRoot  bool
	watchState *watchState // nil in a single run
	name       string
	unit       systemd.Unit // as of the last look
	// effect is that of the job which it is about to run.
	effect resource.Effect
}

// inspect reads the unit. An agent listens to it from before that.
func (c *check) inspect() (err error) {
	if c.watchState != nil && c.watchState.manager != c.manager {
		c.listen(c.name)
	}
	last := c.unit.Name
	c.unit, err = c.manager.Inspect(c.ctx, c.name)
	if err == nil && c.unit.LoadState == "not-found" && last != "" && last != c.name {
		c.unit, err = c.manager.Inspect(c.ctx, last) // disabling a unit removes its aliases
	}
	if err != nil || c.watchState == nil {
		return err
	}
	if c.unit.InitScript {
		c.watchState.watchRunlevels()
	}
	if c.watchState.unit != c.unit.Name {
		c.listen(c.unit.Name)
		return c.inspect()
	}
	return nil
}

func (c *check) listen(unit string) {
	c.watchState.manager, c.watchState.unit = c.manager, unit
	c.watchState.watch.Listen(func(changed func()) func() { return c.manager.Listen(unit, changed) })
}

// awaitJobs waits out a job of somebody else's, so that their restart is not taken for drift.
func (c *check) awaitJobs() error {
	if !c.unit.Busy() || c.dry || c.manager.IsOwn(c.ctx, c.unit.Name) {
		return nil
	}
	changed := make(chan struct{}, 1)
	defer c.manager.Listen(c.unit.Name, func() { wait.Signal(changed) })()
	for {
		if err := c.inspect(); err != nil || !c.unit.Busy() {
			return err
		}
		err := resource.Idle(c.run, func() error { return wait.For(c.ctx, changed) })
		if err != nil {
			return fmt.Errorf("%s is still %s: %w", c.name, c.unit.State(), err)
		}
	}
}

// change makes one change, and looks at the result.
func (c *check) change(diff resource.Diff, originals []resource.Original, apply func() error) error {
	stops := diff.Field == "state" && diff.After == stopped
	return c.run.Change(resource.Change{Diff: []resource.Diff{diff}, Stops: stops, Effect: c.effect, Originals: originals, Apply: func() (err error) {
		if err := admin.NeedRoot("the system's services"); err != nil && c.needsRoot {
			return err
		}
		err = resource.Idle(c.run, apply)
		if err != nil {
			return admin.Explain(c.run, err)
		}
		return c.inspect()
	}})
}

// job fails with the unit's last log lines if it does not end as it should.
func (c *check) job(job systemd.Job, diff resource.Diff, originals ...resource.Original) error {
	own := false
	if (job == systemd.Restart || job == systemd.Reload && !c.unit.CanReload) && c.unit.Running() {
		c.effect = resource.Restarts
	} else if job != systemd.Stop && !c.unit.Running() {
		c.effect = resource.Starts
	}
	// A unit that crashes again and again is left to systemd's limit on starts.
	resets := job != systemd.Stop && (c.unit.State() != "failed" || c.cause.Started || c.cause.Refreshed)
	err := c.change(diff, originals, func() error {
		if resets {
			c.manager.ResetFailed(c.ctx, c.unit.Name)
		}
		own = job != systemd.Start && c.manager.IsOwn(c.ctx, c.unit.Name)
		if own {
			return c.manager.Queue(c.ctx, job, c.unit.Name) // the job waits for tend to end
		}
		return c.manager.Do(c.ctx, job, c.unit.Name)
	})
	switch {
	case err == nil && (c.dry || own || job == systemd.Stop || c.unit.Running()):
		return nil
	case err == nil && c.unit.State() == "inactive":
		err = fmt.Errorf("%w: %s ended at once, or a condition of it is not met", resource.ErrNotConverging, c.name)
	case err == nil:
		err = fmt.Errorf("%s failed right after its %s", c.name, job)
	case !errors.Is(err, systemd.ErrJobFailed):
		return err
	}
	c.run.Worker().Slow()
	return fmt.Errorf("%w%s", err, c.run.Commands().Quote([]byte(c.manager.Log(c.ctx, c.unit.Name)), nil))
}
