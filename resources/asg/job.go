package asg

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/asg/internal/cloud"
)

// job is one check of one group.
type job struct {
	*group
	want    *goal
	run     resource.Run
	region  *cloud.Region
	started time.Time
	// wrote says that AWS has, or may have, taken a write.
	wrote bool
}

func (g *group) CheckApply(ctx context.Context, run resource.Run) error {
	return g.work(ctx, run, g.goal(), func(j *job, have *snapshot) error {
		if g.State == "absent" {
			return j.ensureAbsent(ctx, have)
		}
		return j.ensurePresent(ctx, have)
	})
}

// work connects, reads the group and hands it to act.
func (g *group) work(ctx context.Context, run resource.Run, want *goal, act func(*job, *snapshot) error) error {
	j := &job{group: g, want: want, run: run, started: time.Now()}
	var have *snapshot
	err := j.idle(func() (err error) {
		j.region, err = g.pool.Open(ctx, g.access())
		if err == nil {
			have, err = j.readAll(ctx)
		}
		return err
	})
	if err == nil {
		err = act(j, have)
	}
	if cloud.BadKeys(err) {
		g.pool.Forget(g.access())
	}
	return cloud.Explain(err)
}

// idle talks to AWS without holding a worker, so that any number of groups can share a read.
func (j *job) idle(call func() error) error { return resource.Idle(j.run, call) }

func (j *job) read(ctx context.Context) (*snapshot, error) {
	found, err := j.region.Group(ctx, j.Name)
	if err != nil || found == nil {
		return &snapshot{}, err
	}
	return &snapshot{AutoScalingGroup: *found, exists: true}, nil
}

// readAll also reads what takes a call of its own, if the goal manages that.
func (j *job) readAll(ctx context.Context) (*snapshot, error) {
	have, err := j.read(ctx)
	if err == nil && have.exists && j.want.Topics != nil {
		have.topics, err = j.region.Topics(ctx, j.Name)
	}
	return have, err
}

// warmPool returns the instances in the pool that are not on their way out.
func (j *job) warmPool(ctx context.Context, have *snapshot) ([]types.Instance, error) {
	if have.WarmPoolConfiguration == nil {
		return nil, nil
	}
	pool, err := j.region.WarmPool(ctx, j.Name)
	return where(pool, func(i types.Instance) bool { return !inState(i, "Warmed:Terminat") || isRetained(i) }), err
}

// do makes the writes in order.
func (j *job) do(ctx context.Context, steps ...step) error {
	for _, write := range steps {
		err := write(ctx)
		refused := cloud.Denied(err) || cloud.Is(err, "ValidationError", "LimitExceeded") || errors.Is(err, errTaken)
		j.wrote = j.wrote || !refused
		if err != nil {
			return err
		}
	}
	return nil
}

// markUntouched tells the engine if a failed change has left the group as it was.
func (j *job) markUntouched(err error) error {
	if !j.wrote {
		return resource.Untouched(err)
	}
	return err
}

func (j *job) set(ctx context.Context, update settings) error {
	update.AutoScalingGroupName = &j.Name
	return failure(j.region.Scaling.UpdateAutoScalingGroup(ctx, &update))
}

func (j *job) resize(ctx context.Context, to sizes) error {
	return j.set(ctx, settings{MinSize: &to.min, MaxSize: &to.max, DesiredCapacity: &to.desired})
}
