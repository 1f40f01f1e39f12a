package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/tend/tend/engine/resource"
)

// plan is the difference between a goal and a snapshot, and the calls that close it.
// Working it out makes no call.
type plan struct {
	*job
	have *snapshot

	diffs     []resource.Diff
	originals []resource.Original

	// update has the settings that differ, if resizes or, for any but the sizes, updates is set.
	update           settings
	updates, resizes bool
	// steps come after the update, and last after the instances are healthy.
	steps, last []step

	// sizes is what the group ends up with, and unfinished a roll that was cut short.
	sizes      sizes
	unfinished *record
	// old lists the instances to replace. If that is for a refresh, cutoff is when the last was launched.
	old    []string
	cutoff time.Time
	// spare lists the others that may end as surplus. began is for the record of a roll.
	spare []string
	began time.Time
}

type step func(context.Context) error

func (j *job) compare(have *snapshot) (*plan, error) {
	p := &plan{job: j, have: have}
	var err error
	p.unfinished, err = parseRecord(have.tag(rollTag))
	if err != nil {
		return nil, err
	}
	p.compareSizes()
	p.compareLaunch()
	p.compareNetwork()
	p.compareSettings()
	p.compareSets()
	p.compareTags()
	p.compareTopics()
	p.compareDetached()
	return p, nil
}

// differ notes a difference, and the part of a goal that would undo it.
func (p *plan) differ(diff resource.Diff, part string, undo fragment) {
	if !p.have.exists {
		diff.Before = ""
	} else if undo != nil {
		p.originals = append(p.originals, resource.Original{Part: part, State: undo})
	}
	p.diffs = append(p.diffs, diff)
}

// setting returns want if the group needs it, and otherwise nil.
func setting[T comparable](p *plan, argument, field string, want *T, have T, show func(T) string) *T {
	if want == nil || p.have.exists && show(*want) == show(have) {
		return nil
	}
	p.differ(resource.Diff{Field: argument, Before: show(have), After: show(*want)}, field, fragment{field: have})
	p.updates = true
	return want
}

func plain[T any](value T) string { return fmt.Sprint(value) }

func duration(seconds int32) string { return fromSeconds(seconds).String() }

func commaSet(list string) string {
	return strings.Join(set(strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })), ", ")
}

// healthChecks leaves out EC2 beside others, since that check is always made.
func healthChecks(list string) string {
	if others := without(strings.Split(list, ","), []string{"EC2"}); len(others) > 0 {
		return strings.Join(others, ",")
	}
	return list
}

func (p *plan) compareSizes() {
	have, want := p.have.sizes(), p.want
	if p.unfinished != nil {
		have = p.unfinished.sizes
	}
	p.sizes = sizes{min: or(want.MinSize, have.min), max: or(want.MaxSize, have.max)}
	p.sizes.desired = or(want.DesiredCapacity, max(p.sizes.min, min(have.desired, p.sizes.max)))
	p.update.MinSize = setting(p, "min_size", "MinSize", want.MinSize, have.min, plain)
	p.update.MaxSize = setting(p, "max_size", "MaxSize", want.MaxSize, have.max, plain)
	p.update.DesiredCapacity = setting(p, "desired_capacity", "DesiredCapacity", want.DesiredCapacity, have.desired, plain)
	p.resizes, p.updates = p.updates, false
	if p.unfinished != nil {
		p.leaveSizesToRoll()
		p.diffs = append(p.diffs, resource.Diff{Field: "rolling_replace", Before: "unfinished", After: "finished"})
	}
}

// leaveSizesToRoll has the roll set them, once AWS would have no instance to choose.
func (p *plan) leaveSizesToRoll() {
	p.update.MinSize, p.update.MaxSize, p.update.DesiredCapacity, p.resizes = nil, nil, nil, false
}

func (p *plan) compareNetwork() {
	have, want := p.have, p.want
	subnets, zones := aws.ToString(have.VPCZoneIdentifier), set(have.AvailabilityZones)
	undo := fragment{"VPCZoneIdentifier": subnets}
	if subnets == "" {
		undo["AvailabilityZones"] = zones
	}
	diff := resource.Diff{Field: "subnets", Before: commaSet(subnets), After: commaSet(or(want.VPCZoneIdentifier, subnets))}
	if diff.Before == diff.After && want.AvailabilityZones != nil {
		diff = resource.Diff{Field: "availability_zones", Before: strings.Join(zones, ", "), After: strings.Join(set(want.AvailabilityZones), ", ")}
	}
	if diff.Before == diff.After {
		return
	}
	p.differ(diff, "network", undo)
	p.update.VPCZoneIdentifier, p.updates = want.VPCZoneIdentifier, true
	if want.AvailabilityZones != nil {
		p.update.AvailabilityZones = set(want.AvailabilityZones)
	}
}

func (p *plan) compareSettings() {
	have, want, u := p.have, p.want, &p.update
	u.PlacementGroup = setting(p, "placement_group", "PlacementGroup", want.PlacementGroup, aws.ToString(have.PlacementGroup), plain)
	u.HealthCheckType = setting(p, "health_check_type", "HealthCheckType", want.HealthCheckType, aws.ToString(have.HealthCheckType), healthChecks)
	u.HealthCheckGracePeriod = setting(p, "health_check_grace_period", "HealthCheckGracePeriod", want.HealthCheckGracePeriod, aws.ToInt32(have.HealthCheckGracePeriod), duration)
	u.DefaultCooldown = setting(p, "default_cooldown", "DefaultCooldown", want.DefaultCooldown, aws.ToInt32(have.DefaultCooldown), duration)
	u.MaxInstanceLifetime = setting(p, "max_instance_lifetime", "MaxInstanceLifetime", want.MaxInstanceLifetime, aws.ToInt32(have.MaxInstanceLifetime), duration)
	u.NewInstancesProtectedFromScaleIn = setting(p, "protect_from_scale_in", "NewInstancesProtectedFromScaleIn",
		want.NewInstancesProtectedFromScaleIn, aws.ToBool(have.NewInstancesProtectedFromScaleIn), plain)
	if policies := want.TerminationPolicies; policies != nil && !slices.Equal(policies, have.TerminationPolicies) {
		diff := resource.Diff{Field: "termination_policies", Before: strings.Join(have.TerminationPolicies, ", "), After: strings.Join(policies, ", ")}
		p.differ(diff, "TerminationPolicies", fragment{"TerminationPolicies": have.TerminationPolicies})
		u.TerminationPolicies, p.updates = policies, true
	}
}

// managed returns a set as it will be.
func managed(want, have []string) []string {
	if want == nil {
		return have
	}
	return set(want)
}
