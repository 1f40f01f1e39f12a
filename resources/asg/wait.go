package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/wait"
	"github.com/tend/tend/resources/asg/internal/cloud"
)

var errTimeout = errors.New("gave up")

// await looks until nothing is missing. It looks at once, and then often while the
// wait is young, so that it overshoots by a tenth at most.
func (j *job) await(ctx context.Context, limit time.Duration, missing func() (string, error)) error {
	for began := time.Now(); ; {
		taken := time.Since(began) // before the look, so that a slow one is not the last
		what, err := missing()
		if err != nil || what == "" {
			return err
		}
		if taken >= limit {
			return fmt.Errorf("%w after %s: %s", errTimeout, limit, what)
		}
		if err := wait.Sleep(ctx, min(max(taken/10, j.timing.minPoll), j.timing.maxPoll, limit-taken)); err != nil {
			return err
		}
	}
}

// awaitGone waits until a read shows that instances have left, or are leaving.
func (j *job) awaitGone(ctx context.Context, ids []string) error {
	return j.await(ctx, min(j.timing.lag, j.WaitTimeout), func() (string, error) {
		now, err := j.read(ctx)
		if left := where(now.staying(), among(ids)); len(left) > 0 {
			return idOf(left[0]) + " is still in the group", err
		}
		return "", err
	})
}

// unhealthyReasons says, by id, why instances do not serve. One that serves has no entry.
type unhealthyReasons map[string]string

func (a unhealthyReasons) serves(i types.Instance) bool { return a[idOf(i)] == "" }

// checkHealth asks the group and the balancers about instances.
func checkHealth(ctx context.Context, instances []types.Instance, balancers []cloud.Balancer) (unhealthyReasons, error) {
	found := unhealthyReasons{}
	for _, i := range instances {
		if !isHealthy(i) {
			found[idOf(i)] = fmt.Sprintf("is %s and %s", i.LifecycleState, aws.ToString(i.HealthStatus))
		}
	}
	for _, balancer := range balancers {
		health, err := balancer.Health(ctx)
		if err != nil {
			return nil, err
		}
		for _, i := range where(instances, found.serves) {
			if h := health[idOf(i)]; !h.Serving {
				found[idOf(i)] = fmt.Sprintf("in the %s: %s", balancer, cmp.Or(h.Reason, "not registered"))
			}
		}
	}
	return found, nil
}

// shortfall describes how far instances are from a capacity that serves, or is empty.
func (a unhealthyReasons) shortfall(instances []types.Instance, want int32) string {
	const maxShown = 3
	have := capacity(where(instances, a.serves))
	if have >= want {
		return ""
	}
	lines := []string{fmt.Sprintf("%d of %d are healthy", have, want)}
	for _, i := range instances {
		if !a.serves(i) && len(lines) <= maxShown {
			lines = append(lines, idOf(i)+" "+a[idOf(i)])
		}
	}
	return strings.Join(lines, "\n")
}

// waits reports whether health is to be awaited. With launches suspended it might never come.
func (p *plan) waits() bool { return p.Wait && p.firstSuspended("Launch") == "" }

// target follows a scaling policy, if the capacity is left to that.
func (p *plan) target(now *snapshot) int32 {
	return or(p.want.DesiredCapacity, max(p.sizes.min, min(now.sizes().desired, p.sizes.max)))
}

func (p *plan) awaitInstances(ctx context.Context) error {
	if !p.waits() {
		return nil
	}
	progress := p.reporter("instances")
	return p.withCause(ctx, p.await(ctx, p.WaitTimeout, func() (string, error) {
		now, err := p.read(ctx)
		if err != nil || !now.exists {
			return "the group is not there", err
		}
		members, want := slices.DeleteFunc(now.members(), among(p.want.detach)), p.target(now)
		var balancers []cloud.Balancer
		if want > 0 && capacity(where(members, isHealthy)) >= want {
			balancers = p.balancers() // a call each, so not before they can matter
		}
		health, err := checkHealth(ctx, members, balancers)
		missing := health.shortfall(members, want)
		if err == nil && missing != "" {
			progress("waiting", 0, missing)
		}
		return missing, err
	}))
}

// reporter returns a function that reports the first line of each new state of an item.
func (j *job) reporter(item string) func(status string, percent int, detail string) {
	var last resource.Step
	return func(status string, percent int, detail string) {
		detail, _, _ = strings.Cut(detail, "\n")
		if step := (resource.Step{Item: item, Status: status, Percent: percent, Detail: detail}); step != last {
			last = step
			j.run.Report(step)
		}
	}
}

// withCause adds to a timeout what AWS has to say about recent launches.
func (j *job) withCause(ctx context.Context, err error) error {
	const clockSkew = 5 * time.Minute
	if !errors.Is(err, errTimeout) {
		return err
	}
	activities, readErr := j.region.Activities(ctx, j.Name)
	for _, a := range activities {
		if aws.ToTime(a.StartTime).Before(j.started.Add(-clockSkew)) {
			break
		}
		if a.StatusCode == types.ScalingActivityStatusCodeFailed || a.StatusCode == types.ScalingActivityStatusCodeCancelled {
			return fmt.Errorf("%w\nAWS says: %s", err, cmp.Or(aws.ToString(a.StatusMessage), aws.ToString(a.Description)))
		}
		if cause := aws.ToString(a.Cause); strings.Contains(cause, "health check") {
			return fmt.Errorf("%w\nAWS says: %s", err, cause)
		}
	}
	return errors.Join(err, readErr)
}
