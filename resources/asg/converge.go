package asg

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/asg/internal/cloud"
)

// memo makes a wait that failed or was cut short happen again, although the
// group then looks converged. Otherwise dependents would start on the second try.
type memo struct {
	Waiting bool `json:"waiting"`
	// Lock is the tag that an interrupted run may have left. The next with this state need not wait for it.
	Lock string `json:"lock,omitempty"`
}

var errTaken = errors.New("someone else has just created a group of that name; the next run will manage it")

func (j *job) ensurePresent(ctx context.Context, have *snapshot) error {
	var last memo
	_, err := j.run.State().Recall(&last)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	l := &lock{job: j, key: cmp.Or(last.Lock, lockTagPrefix+rand.Text()), cancel: cancel}
	err = j.converge(ctx, have, last, l)
	outdated, overtaken := errors.AsType[outdatedPlan](err)
	if overtaken {
		err = j.converge(ctx, outdated.now, last, l)
	}
	err = errors.Join(err, l.release(ctx))
	if overtaken && err == nil {
		return j.run.State().Remember(memo{})
	}
	return err
}

func (j *job) converge(ctx context.Context, have *snapshot, last memo, l *lock) error {
	deleting, refreshed := have.deleting(), j.run.Cause().Refreshed
	if deleting {
		have = &snapshot{}
	}
	p, err := j.compare(have)
	if err == nil {
		err = j.idle(func() error { return p.complete(ctx, refreshed) })
	}
	if err != nil {
		return err
	}
	if p.diffs == nil && last.Waiting && j.Wait {
		p.diffs = []resource.Diff{{Field: "wait_for_instances", Before: "unfinished", After: "finished"}}
	}
	if p.diffs == nil {
		return j.publish(ctx, have)
	}
	var token string
	if !have.exists {
		if token, err = j.token(); err != nil {
			return err
		}
		p.diffs = slices.Insert(p.diffs, 0, resource.Diff{Field: "state", Before: "absent", After: "present"})
		p.originals = []resource.Original{{Part: existencePart, State: existence{Token: token}}}
	}
	return j.run.Change(resource.Change{Diff: p.diffs, Originals: p.originals, Apply: func() error {
		if err := resource.RememberNow(j.run, memo{Waiting: true, Lock: l.key}); err != nil {
			return resource.Untouched(err)
		}
		err := j.idle(func() (err error) {
			err = l.takeFor(ctx, p)
			if err == nil {
				have, err = p.apply(ctx, token, deleting)
			}
			return err
		})
		if err != nil && !errors.Is(err, resource.ErrNotConverging) {
			return errors.Join(j.markUntouched(err), j.run.State().Remember(memo{Waiting: j.wrote || last.Waiting, Lock: l.key}))
		}
		return errors.Join(err, j.run.State().Remember(memo{}), j.publish(ctx, have))
	}})
}

// apply carries the plan out, and returns the group as it then is.
func (p *plan) apply(ctx context.Context, token string, deleting bool) (*snapshot, error) {
	if deleting {
		if err := p.awaitDeletion(ctx); err != nil {
			return nil, err
		}
	}
	steps := p.steps
	if !p.have.exists {
		steps = slices.Insert(steps, 0, func(ctx context.Context) error { return p.create(ctx, token) })
	} else if p.updates || p.resizes {
		steps = slices.Insert(steps, 0, func(ctx context.Context) error { return p.set(ctx, p.update) })
	}
	if err := p.do(ctx, steps...); err != nil {
		return nil, err
	}
	now, err := p.confirm(ctx, func(rest *plan) bool { return !rest.updates && (!p.resizes || !rest.resizes) && len(rest.steps) == 0 })
	if err != nil {
		return nil, err
	}
	if err := p.replace(ctx, now); err != nil {
		return nil, err
	}
	if err := p.awaitInstances(ctx); err != nil {
		return nil, err
	}
	if err := p.do(ctx, p.last...); err != nil {
		return nil, err
	}
	return p.outcome(ctx)
}

// confirm reads until the group shows what was written, or should long have, and
// returns what is left to do.
func (p *plan) confirm(ctx context.Context, shows func(rest *plan) bool) (rest *plan, err error) {
	err = p.await(ctx, min(p.timing.lag, p.WaitTimeout), func() (string, error) {
		now, err := p.readAll(ctx)
		if err != nil || !now.exists || now.deleting() {
			return "the group is not there", err
		}
		if rest, err = p.compare(now); err != nil || !shows(rest) {
			return "the group does not show the change", err
		}
		return "", nil
	})
	if rest != nil && errors.Is(err, errTimeout) {
		return rest, nil
	}
	return rest, err
}

// outcome returns the group after the change, with an error if a check would not pass.
func (p *plan) outcome(ctx context.Context) (*snapshot, error) {
	rest, err := p.confirm(ctx, func(rest *plan) bool {
		members := rest.have.members()
		enough := !p.waits() || capacity(where(members, isHealthy)) >= p.target(rest.have)
		return rest.diffs == nil && enough && !slices.ContainsFunc(members, among(p.old))
	})
	if err != nil {
		return nil, err
	}
	if len(p.old) > 0 {
		if err := rest.chooseOld(ctx, false); err != nil {
			return nil, err
		}
	}
	if len(rest.old) > 0 {
		return nil, fmt.Errorf("old instances are left after the roll: %s", strings.Join(rest.old, ", "))
	}
	if rest.diffs != nil {
		fields := set(each(rest.diffs, func(d resource.Diff) string { return d.Field }))
		err = fmt.Errorf("%w: after the change AWS still shows a difference in %s", resource.ErrNotConverging, strings.Join(fields, ", "))
	}
	return rest.have, err
}

func (p *plan) create(ctx context.Context, token string) error {
	u := p.update
	tags := []types.Tag{p.apiTag(createdTag, &tag{Value: token})}
	for key, t := range p.want.Tags {
		tags = append(tags, p.apiTag(key, t))
	}
	_, err := p.region.Scaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &p.Name, Tags: tags,
		MinSize: u.MinSize, MaxSize: u.MaxSize, DesiredCapacity: u.DesiredCapacity,
		LaunchConfigurationName: u.LaunchConfigurationName, LaunchTemplate: u.LaunchTemplate, MixedInstancesPolicy: u.MixedInstancesPolicy,
		AvailabilityZones: u.AvailabilityZones, VPCZoneIdentifier: u.VPCZoneIdentifier, PlacementGroup: unlessEmpty(aws.ToString(u.PlacementGroup)),
		HealthCheckType: u.HealthCheckType, HealthCheckGracePeriod: u.HealthCheckGracePeriod, DefaultCooldown: u.DefaultCooldown,
		TerminationPolicies: u.TerminationPolicies, MaxInstanceLifetime: u.MaxInstanceLifetime,
		NewInstancesProtectedFromScaleIn: u.NewInstancesProtectedFromScaleIn,
	})
	if !cloud.Is(err, "AlreadyExists") {
		return err
	}
	// The token tells whether an earlier try made it, and the reply was lost.
	now, err := p.confirm(ctx, func(*plan) bool { return true })
	if err == nil && now.have.tag(createdTag) != token {
		return errTaken
	}
	return err
}
