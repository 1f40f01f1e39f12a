package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/service/internal/systemd"
)

// visit is one check of a unit, or its revert.
type visit struct {
	ctx       context.Context
	run       resource.Run
	manager   *systemd.Manager
	needsRoot bool
	vigil     *vigil // nil in a single run
	name      string
	unit      systemd.Unit // as of the last look
	// effect is that of the job which it is about to run.
	effect resource.Effect
}

// look reads the unit. An agent listens to it from before that.
func (v *visit) look() (err error) {
	if v.vigil != nil && v.vigil.manager != v.manager {
		v.listen(v.name)
	}
	last := v.unit.Name
	v.unit, err = v.manager.Inspect(v.ctx, v.name)
	if err == nil && v.unit.LoadState == "not-found" && last != "" && last != v.name {
		v.unit, err = v.manager.Inspect(v.ctx, last) // disabling a unit removes its aliases
	}
	if err != nil || v.vigil == nil {
		return err
	}
	if v.unit.InitScript {
		v.vigil.watchRunlevels()
	}
	if v.vigil.unit != v.unit.Name {
		v.listen(v.unit.Name)
		return v.look()
	}
	return nil
}

func (v *visit) listen(unit string) {
	v.vigil.manager, v.vigil.unit = v.manager, unit
	v.vigil.watch.Listen(func(changed func()) func() { return v.manager.Listen(unit, changed) })
}

// settle waits out a job of somebody else's, so that their restart is not taken for drift.
func (v *visit) settle() error {
	if !v.unit.Busy() || v.run.Info().Dry || v.manager.IsOwn(v.ctx, v.unit.Name) {
		return nil
	}
	news := make(chan struct{}, 1)
	defer v.manager.Listen(v.unit.Name, func() {
		select {
		case news <- struct{}{}:
		default:
		}
	})()
	for {
		if err := v.look(); err != nil || !v.unit.Busy() {
			return err
		}
		v.run.Worker().Idle(func() {
			select {
			case <-news:
			case <-v.ctx.Done():
			}
		})
		if v.ctx.Err() != nil {
			return fmt.Errorf("%s is still %s: %w", v.name, v.unit.State(), context.Cause(v.ctx))
		}
	}
}

// change makes one change, and looks at the result.
func (v *visit) change(diff resource.Diff, originals []resource.Original, apply func() error) error {
	stops := diff.Field == "state" && diff.After == stopped
	return v.run.Change(resource.Change{Diff: []resource.Diff{diff}, Stops: stops, Effect: v.effect, Originals: originals, Apply: func() (err error) {
		if err := admin.NeedRoot("the system's services"); err != nil && v.needsRoot {
			return err
		}
		v.run.Worker().Idle(func() { err = apply() })
		if err != nil {
			return admin.Explain(v.run, err)
		}
		return v.look()
	}})
}

// job fails with the unit's last log lines if it does not end as it should.
func (v *visit) job(job systemd.Job, diff resource.Diff, originals ...resource.Original) error {
	own := false
	if (job == systemd.Restart || job == systemd.Reload && !v.unit.CanReload) && v.unit.Running() {
		v.effect = resource.Restarts
	} else if job != systemd.Stop && !v.unit.Running() {
		v.effect = resource.Starts
	}
	// A unit that crashes again and again is left to systemd's limit on starts.
	forgiven := job != systemd.Stop && (v.unit.State() != "failed" || v.run.Cause().Started || v.run.Cause().Refreshed)
	err := v.change(diff, originals, func() error {
		if forgiven {
			v.manager.Forgive(v.ctx, v.unit.Name)
		}
		if own = job != systemd.Start && v.manager.IsOwn(v.ctx, v.unit.Name); own {
			return v.manager.Queue(v.ctx, job, v.unit.Name) // the job waits for tend to end
		}
		return v.manager.Do(v.ctx, job, v.unit.Name)
	})
	switch {
	case err == nil && (v.run.Info().Dry || own || job == systemd.Stop || v.unit.Running()):
		return nil
	case err == nil && v.unit.State() == "inactive":
		err = fmt.Errorf("%w: %s ended at once, or a condition of it is not met", resource.ErrNotConverging, v.name)
	case err == nil:
		err = fmt.Errorf("%s failed right after its %s", v.name, job)
	case !errors.Is(err, systemd.ErrJobFailed):
		return err
	}
	v.run.Worker().Slow()
	return fmt.Errorf("%w%s", err, v.run.Commands().Quote([]byte(v.manager.Log(v.ctx, v.unit.Name)), nil))
}
