package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/resources/asg/internal/cloud"
)

func isUnderWay(refresh *types.InstanceRefresh) bool {
	return refresh != nil && !slices.Contains([]types.InstanceRefreshStatus{
		types.InstanceRefreshStatusSuccessful, types.InstanceRefreshStatusFailed, types.InstanceRefreshStatusCancelled,
		types.InstanceRefreshStatusRollbackFailed, types.InstanceRefreshStatusRollbackSuccessful,
	}, refresh.Status)
}

// refresh has AWS replace the old instances. One that is under way, be it from before
// a kill or from a call whose reply was lost, is followed first, and may leave nothing to do.
func (p *plan) refresh(ctx context.Context) error {
	started, err := p.startRefresh(ctx)
	if cloud.Is(err, "InstanceRefreshInProgress") {
		p.wrote = true
		if err := p.follow(ctx, ""); err != nil {
			return err
		}
		if err = p.awaitGone(ctx, p.old); !errors.Is(err, errTimeout) {
			return err
		}
		started, err = p.startRefresh(ctx)
	}
	if err != nil {
		return err
	}
	return p.follow(ctx, started)
}

// skipsMatching is false where AWS cannot tell old from new, as with a launch configuration.
func (p *plan) skipsMatching() bool { return p.cutoff.IsZero() && p.launch().main() != nil }

// refreshTakes reports whether AWS would replace an instance even if its template is the group's.
func (p *plan) refreshTakes(i types.Instance) bool {
	overrides := p.launch().policyTemplate().Overrides
	fits := func(o types.LaunchTemplateOverrides) bool {
		return o.InstanceType == nil || i.InstanceType == nil || *o.InstanceType == *i.InstanceType
	}
	return !p.skipsMatching() || len(overrides) > 0 && !slices.ContainsFunc(overrides, fits)
}

// warmup is how long AWS lets each new instance run before a refresh counts it.
func (p *plan) warmup() time.Duration {
	seconds := or(p.have.DefaultInstanceWarmup, -1)
	if seconds < 0 {
		seconds = or(p.want.HealthCheckGracePeriod, aws.ToInt32(p.have.HealthCheckGracePeriod))
	}
	return fromSeconds(seconds)
}

func (p *plan) startRefresh(ctx context.Context) (id string, err error) {
	batch, desired := int32(p.want.rolling.BatchSize), max(p.sizes.desired, 1)
	input := &autoscaling.StartInstanceRefreshInput{AutoScalingGroupName: &p.Name, Preferences: &types.RefreshPreferences{
		MinHealthyPercentage:      aws.Int32(100),
		MaxHealthyPercentage:      aws.Int32(100 + min((100*batch+desired-1)/desired, 100)),
		SkipMatching:              aws.Bool(p.skipsMatching()),
		ScaleInProtectedInstances: types.ScaleInProtectedInstancesRefresh,
		StandbyInstances:          types.StandbyInstancesIgnore,
	}}
	err = p.do(ctx, func(ctx context.Context) error {
		reply, err := p.region.Scaling.StartInstanceRefresh(ctx, input, func(o *autoscaling.Options) { o.Retryer = onceOnly{o.Retryer} })
		if err == nil {
			id = aws.ToString(reply.InstanceRefreshId)
		}
		return err
	})
	return id, err
}

// onceOnly does not wait out a refresh, which may be this very call's, to start another.
type onceOnly struct{ aws.Retryer }

func (o onceOnly) IsErrorRetryable(err error) bool {
	return !cloud.Is(err, "InstanceRefreshInProgress") && o.Retryer.IsErrorRetryable(err)
}

// follow waits for a refresh, or for no id the latest, to succeed. The timeout
// starts again whenever it gets further.
func (p *plan) follow(ctx context.Context, id string) error {
	progress := p.reporter("instance refresh")
	var now *types.InstanceRefresh
	for reached := int32(-1); now == nil || isUnderWay(now); reached = aws.ToInt32(now.PercentageComplete) {
		err := p.await(ctx, p.WaitTimeout+p.warmup(), func() (missing string, err error) {
			if now, err = p.region.Refresh(ctx, p.Name, id); err != nil || now == nil {
				return "AWS does not show the instance refresh", err
			}
			percent, reason := aws.ToInt32(now.PercentageComplete), aws.ToString(now.StatusReason)
			progress(string(now.Status), int(percent), reason)
			if isUnderWay(now) && percent <= reached {
				return fmt.Sprintf("the instance refresh, which AWS goes on with, stands at %d%%. %s", percent, reason), nil
			}
			return "", nil
		})
		if err != nil {
			return p.withCause(ctx, err)
		}
	}
	if now.Status != types.InstanceRefreshStatusSuccessful {
		return fmt.Errorf("the instance refresh ended as %s: %s", now.Status, aws.ToString(now.StatusReason))
	}
	return nil
}
