package asg

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/resources/asg/internal/cloud"
)

// settings is all that one call can update. Its fields have the API's names, which
// makes them fit for the journal.
type settings = autoscaling.UpdateAutoScalingGroupInput

// goal is what a group should be, in AWS's terms. What is nil is not managed.
// Each original is a part of one in JSON, so all of them together are a revert's goal.
type goal struct {
	settings
	LoadBalancers, TargetGroups, Suspended, Metrics []string
	Topics                                          cloud.Topics
	// Tags has nil for a tag to remove.
	Tags map[string]*tag

	purgeTags bool
	detach    []string
	rolling   *rolling
}

// fragment is a part of a [goal], by the names of its fields.
type fragment map[string]any

var usualNotifications = []string{
	"autoscaling:EC2_INSTANCE_LAUNCH", "autoscaling:EC2_INSTANCE_LAUNCH_ERROR",
	"autoscaling:EC2_INSTANCE_TERMINATE", "autoscaling:EC2_INSTANCE_TERMINATE_ERROR",
}

func (g *group) goal() *goal {
	want := &goal{
		settings: settings{
			MinSize: number(g.MinSize), MaxSize: number(g.MaxSize), DesiredCapacity: number(g.DesiredCapacity),
			AvailabilityZones: g.Zones, PlacementGroup: g.PlacementGroup, TerminationPolicies: g.TerminationPolicies,
			HealthCheckType: g.HealthCheckType, HealthCheckGracePeriod: seconds(g.GracePeriod),
			DefaultCooldown: seconds(g.Cooldown), MaxInstanceLifetime: seconds(g.MaxLifetime),
			NewInstancesProtectedFromScaleIn: g.Protect,
			LaunchConfigurationName:          unlessEmpty(g.LaunchConfiguration),
		},
		LoadBalancers: g.LoadBalancers, TargetGroups: g.TargetGroups, Suspended: g.Suspended, Metrics: g.Metrics,
		Topics: g.topics(), Tags: map[string]*tag{},
		purgeTags: g.PurgeTags, detach: g.Detach, rolling: g.Rolling,
	}
	if g.Subnets != nil {
		want.VPCZoneIdentifier = aws.String(strings.Join(set(g.Subnets), ","))
	}
	if g.MixedInstances != nil {
		want.MixedInstancesPolicy = g.MixedInstances.policy(g.LaunchTemplate.specification())
	} else if g.LaunchTemplate != nil {
		want.LaunchTemplate = g.LaunchTemplate.specification()
	}
	for key, value := range g.Tags {
		want.Tags[key] = &tag{Value: value, Propagate: g.PropagateTags}
	}
	for key, value := range g.GroupTags {
		want.Tags[key] = &tag{Value: value}
	}
	return want
}

func (g *group) topics() cloud.Topics {
	switch {
	case g.Topic == nil:
		return nil
	case *g.Topic == "":
		return cloud.Topics{}
	case g.TopicTypes == nil:
		return cloud.Topics{*g.Topic: usualNotifications}
	}
	return cloud.Topics{*g.Topic: g.TopicTypes}
}

func (t *launchTemplate) specification() *types.LaunchTemplateSpecification {
	return &types.LaunchTemplateSpecification{LaunchTemplateId: unlessEmpty(t.ID), LaunchTemplateName: unlessEmpty(t.Name), Version: &t.Version}
}

func (m *mixedInstances) policy(template *types.LaunchTemplateSpecification) *types.MixedInstancesPolicy {
	launch := &types.LaunchTemplate{LaunchTemplateSpecification: template}
	if m.InstanceTypes != nil {
		launch.Overrides = make([]types.LaunchTemplateOverrides, len(m.InstanceTypes))
	}
	for i, name := range m.InstanceTypes {
		launch.Overrides[i].InstanceType = &name
	}
	return &types.MixedInstancesPolicy{LaunchTemplate: launch, InstancesDistribution: &types.InstancesDistribution{
		OnDemandAllocationStrategy: m.OnDemandStrategy, OnDemandBaseCapacity: number(m.OnDemandBase),
		OnDemandPercentageAboveBaseCapacity: number(m.OnDemandPercent),
		SpotAllocationStrategy:              m.SpotStrategy, SpotInstancePools: number(m.SpotPools), SpotMaxPrice: m.SpotMaxPrice,
	}}
}
