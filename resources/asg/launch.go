package asg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
)

const (
	latest    = "$Latest"
	byDefault = "$Default"
)

type specification = types.LaunchTemplateSpecification

// launch says how instances are made. At most one of its fields is set.
type launch struct {
	configuration *string
	template      *specification
	mixed         *types.MixedInstancesPolicy
}

func (g *goal) launch() launch {
	return launch{g.LaunchConfigurationName, g.LaunchTemplate, g.MixedInstancesPolicy}
}

func (s *snapshot) launch() launch {
	return launch{unlessEmpty(aws.ToString(s.LaunchConfigurationName)), s.LaunchTemplate, s.MixedInstancesPolicy}
}

// launch returns the one that the group ends up with.
func (p *plan) launch() launch {
	want, have := p.want.launch(), p.have.launch()
	if cause := p.run.Cause(); want.mixed == nil || cause.Reverting || cause.Undoing {
		return cmp.Or(want, have)
	}
	// The arguments only name the types, so each keeps its weight and its own template.
	inner, known := want.policyTemplate(), have.policyTemplate().Overrides
	inner.Overrides = slices.Clone(inner.Overrides)
	for i, wanted := range inner.Overrides {
		same := func(o types.LaunchTemplateOverrides) bool {
			return aws.ToString(o.InstanceType) == aws.ToString(wanted.InstanceType)
		}
		if at := slices.IndexFunc(known, same); at >= 0 {
			inner.Overrides[i] = known[at]
		}
	}
	return launch{mixed: &types.MixedInstancesPolicy{LaunchTemplate: &inner, InstancesDistribution: want.mixed.InstancesDistribution}}
}

func (l launch) policyTemplate() types.LaunchTemplate {
	return or(or(l.mixed, types.MixedInstancesPolicy{}).LaunchTemplate, types.LaunchTemplate{})
}

// main returns the template, be it within a mixed policy, or nil.
func (l launch) main() *specification {
	return cmp.Or(l.policyTemplate().LaunchTemplateSpecification, l.template)
}

// sendable returns the launch as AWS takes it. AWS describes a template by both name
// and id, and accepts only one.
func (l launch) sendable() launch {
	byOne := func(s *specification) *specification {
		if s == nil || s.LaunchTemplateId == nil {
			return s
		}
		return &specification{LaunchTemplateId: s.LaunchTemplateId, Version: s.Version}
	}
	if l.mixed == nil {
		return launch{configuration: l.configuration, template: byOne(l.template)}
	}
	inner := l.policyTemplate()
	inner.LaunchTemplateSpecification, inner.Overrides = byOne(inner.LaunchTemplateSpecification), slices.Clone(inner.Overrides)
	for i, override := range inner.Overrides {
		inner.Overrides[i].LaunchTemplateSpecification = byOne(override.LaunchTemplateSpecification)
	}
	return launch{mixed: &types.MixedInstancesPolicy{LaunchTemplate: &inner, InstancesDistribution: l.mixed.InstancesDistribution}}
}

func versionOf(s *specification) string { return cmp.Or(aws.ToString(s.Version), byDefault) }

func describeTemplate(s *specification, byID bool) string {
	if s == nil {
		return ""
	}
	name := aws.ToString(s.LaunchTemplateName)
	if byID || name == "" {
		name = aws.ToString(s.LaunchTemplateId)
	}
	return name + " version " + versionOf(s)
}

func (p *plan) compareLaunch() {
	want, have := p.want.launch(), p.have.launch()
	if want == (launch{}) {
		return
	}
	byID := or(want.main(), specification{}).LaunchTemplateId != nil
	diffs := append([]resource.Diff{
		{Field: "launch_configuration", Before: aws.ToString(have.configuration), After: aws.ToString(want.configuration)},
		{Field: "launch_template", Before: describeTemplate(have.main(), byID), After: describeTemplate(want.main(), byID)},
	}, compareMixed(want, have)...)
	old, updated := have.sendable(), p.launch().sendable()
	for _, diff := range diffs {
		if diff.Before != diff.After {
			p.differ(diff, "launch", fragment{"LaunchConfigurationName": old.configuration, "LaunchTemplate": old.template, "MixedInstancesPolicy": old.mixed})
			p.update.LaunchConfigurationName, p.update.LaunchTemplate, p.update.MixedInstancesPolicy = updated.configuration, updated.template, updated.mixed
			p.updates = true
		}
	}
}

func compareMixed(want, have launch) []resource.Diff {
	const field = "mixed_instances_policy"
	presence := map[bool]string{true: "present"}
	diffs := []resource.Diff{{Field: field, Before: presence[have.mixed != nil], After: presence[want.mixed != nil]}}
	if want.mixed == nil {
		return diffs
	}
	if want.policyTemplate().Overrides != nil {
		diffs = append(diffs, resource.Diff{Field: field, Item: "instance_types", Before: have.instanceTypes(), After: want.instanceTypes()})
	}
	w, h := want.distribution(), have.distribution()
	return append(diffs,
		mixedDiff("on_demand_allocation_strategy", w.OnDemandAllocationStrategy, h.OnDemandAllocationStrategy),
		mixedDiff("on_demand_base_capacity", w.OnDemandBaseCapacity, h.OnDemandBaseCapacity),
		mixedDiff("on_demand_percentage_above_base_capacity", w.OnDemandPercentageAboveBaseCapacity, h.OnDemandPercentageAboveBaseCapacity),
		mixedDiff("spot_allocation_strategy", w.SpotAllocationStrategy, h.SpotAllocationStrategy),
		mixedDiff("spot_instance_pools", w.SpotInstancePools, h.SpotInstancePools),
		mixedDiff("spot_max_price", w.SpotMaxPrice, h.SpotMaxPrice))
}

func mixedDiff[T any](item string, want, have *T) resource.Diff {
	diff := resource.Diff{Field: "mixed_instances_policy", Item: item}
	if want != nil {
		diff.After = plain(*want)
		if have != nil {
			diff.Before = plain(*have)
		}
	}
	return diff
}

func (l launch) distribution() types.InstancesDistribution {
	return or(or(l.mixed, types.MixedInstancesPolicy{}).InstancesDistribution, types.InstancesDistribution{})
}

func (l launch) instanceTypes() string {
	return strings.Join(each(l.policyTemplate().Overrides, func(o types.LaunchTemplateOverrides) string {
		return or(o.InstanceType, "by attributes")
	}), ", ")
}

// resolve returns a template by id and number, as an instance launched now would report it.
func (j *job) resolve(ctx context.Context, s *specification) (id, version string, err error) {
	id, name := aws.ToString(s.LaunchTemplateId), aws.ToString(s.LaunchTemplateName)
	template, ok, err := j.region.Template(ctx, id, name)
	version = versionOf(s)
	switch {
	case err != nil:
		return "", "", err
	case !ok:
		return "", "", fmt.Errorf("launch_template: there is no launch template %q in %s", cmp.Or(name, id), j.region.Name)
	case version == latest:
		return template.ID, plain(template.Latest), nil
	case version == byDefault:
		return template.ID, plain(template.Default), nil
	}
	if number, err := strconv.ParseInt(version, 10, 64); err != nil || number > template.Latest {
		return "", "", fmt.Errorf("launch_template: %q has no version %s: its latest is %d", template.Name, version, template.Latest)
	}
	return template.ID, version, nil
}

// outdated returns a test for instances that the group would not launch that way any more.
func (p *plan) outdated(ctx context.Context) (func(types.Instance) bool, error) {
	now := p.launch()
	if now.main() == nil {
		return func(i types.Instance) bool {
			return aws.ToString(i.LaunchConfigurationName) != aws.ToString(now.configuration)
		}, nil
	}
	templates, overrides := []*specification{now.main()}, now.policyTemplate().Overrides
	if now.mixed != nil && overrides == nil {
		overrides = p.have.launch().policyTemplate().Overrides
	}
	for _, override := range overrides {
		if own := override.LaunchTemplateSpecification; own != nil {
			templates = append(templates, own)
		}
	}
	current := map[[2]string]bool{}
	for _, template := range templates {
		id, version, err := p.resolve(ctx, template)
		if err != nil {
			return nil, err
		}
		current[[2]string{id, version}] = true
	}
	return func(i types.Instance) bool {
		return i.LaunchTemplate == nil || !current[[2]string{aws.ToString(i.LaunchTemplate.LaunchTemplateId), versionOf(i.LaunchTemplate)}]
	}, nil
}

// origin tells what an instance was launched from.
func origin(i types.Instance) string {
	return cmp.Or(describeTemplate(i.LaunchTemplate, false), aws.ToString(i.LaunchConfigurationName), "an unknown configuration")
}
