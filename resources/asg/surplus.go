package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
)

func isProtected(i types.Instance) bool { return aws.ToBool(i.ProtectedFromScaleIn) }

func (p *plan) surges() bool { return len(p.old) > 0 && !p.want.rolling.byAWS() }

// chooseSurplus names the instances that may end because there are too many. Which of
// them do is up to AWS's termination policies or, in a roll, to their health at the time.
func (p *plan) chooseSurplus(ctx context.Context) error {
	members := slices.DeleteFunc(p.have.members(), among(p.want.detach))
	var added []types.Instance
	if p.surges() || p.unfinished != nil {
		var err error
		added, err = p.addedByRoll(ctx, members)
		if err != nil {
			return err
		}
	} else if slices.Contains(managed(p.want.Suspended, p.have.suspended()), "Terminate") {
		return nil
	}
	if p.surges() {
		members = slices.DeleteFunc(members, among(p.old))
	}
	excess := int(capacity(members) - p.sizes.desired)
	spare := where(members, among(each(added, idOf)))
	if len(spare) < excess {
		spare = where(members, func(i types.Instance) bool { return !isProtected(i) || among(each(added, idOf))(i) })
	}
	if excess <= 0 || len(spare) == 0 {
		return nil
	}
	p.spare = each(spare, idOf)
	item := strings.Join(p.spare, ", ")
	if excess < len(spare) {
		item = fmt.Sprintf("%d of %s", excess, item)
	}
	p.diffs = append(p.diffs, resource.Diff{Field: "instances", Item: item, Before: "surplus", After: "terminated"})
	return nil
}

// addedByRoll returns the instances that an unfinished roll has launched. For a new
// roll it notes how a later run can tell them.
func (p *plan) addedByRoll(ctx context.Context, members []types.Instance) ([]types.Instance, error) {
	machines, err := p.region.Machines(ctx, each(members, idOf))
	if p.unfinished == nil {
		for _, machine := range machines {
			if machine.Launched.After(p.began) {
				p.began = machine.Launched
			}
		}
		return nil, err
	}
	p.began = p.unfinished.began
	return where(members, func(i types.Instance) bool {
		machine, known := machines[idOf(i)]
		return !known || machine.Launched.After(p.began)
	}), err
}

// terminateSurplus ends the instances beyond the desired capacity, as far as the plan allows.
// AWS drains those that serve before it ends them.
func (r *roll) terminateSurplus(ctx context.Context) error {
	var members, surplus []types.Instance
	err := r.awaitView(ctx, func(now *snapshot) (string, error) {
		members = now.members()
		health, err := checkHealth(ctx, members, r.balancers())
		surplus = r.surplusOf(members, health)
		staying := slices.DeleteFunc(slices.Clone(members), among(each(surplus, idOf)))
		if err != nil || !slices.ContainsFunc(surplus, health.serves) {
			return "", err
		}
		return health.shortfall(staying, r.base.sizes.desired), nil // some may just have come back into a balancer
	})
	if err != nil && !errors.Is(err, errTimeout) || len(surplus) == 0 {
		return err
	}
	err = r.pin(ctx, int32(len(members)))
	if err != nil {
		return err
	}
	return r.terminate(ctx, each(surplus, idOf))
}

// surplusOf prefers instances that serve nobody, and among equals the new ones.
func (r *roll) surplusOf(members []types.Instance, health unhealthyReasons) []types.Instance {
	isOld := among(r.old)
	kept := without(each(r.have.staying(), idOf), slices.Concat(r.old, r.spare))
	// A protected old one outlasts a roll that has failed, unless AWS would take a kept one for it.
	exposed := slices.ContainsFunc(where(members, among(kept)), func(i types.Instance) bool { return !isProtected(i) })
	choices := where(members, func(i types.Instance) bool { return !among(kept)(i) && (exposed || !isOld(i) || !isProtected(i)) })
	rank := func(i types.Instance) (points int) {
		if health.serves(i) {
			points += 2
		}
		if isOld(i) {
			points++
		}
		return points
	}
	slices.SortStableFunc(choices, func(a, b types.Instance) int { return rank(a) - rank(b) })
	return choices[:max(0, min(len(choices), len(members)-int(r.base.sizes.desired)))]
}
