package asg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/asg/internal/cloud"
)

// Import takes NAME or REGION:NAME. A group's name has no colon.
func (g *group) Import(ctx context.Context, id string) (resource.Imported, error) {
	g.Name = id
	if region, name, ok := strings.Cut(id, ":"); ok {
		g.Region, g.Name = region, name
	}
	have, err := g.readToImport(ctx)
	if err != nil {
		return resource.Imported{}, cloud.Explain(err)
	}
	found := resource.Imported{Label: g.Name, Notes: []string{"desired_capacity is as it is now: remove it if a scaling policy decides"}}
	g.importSettings(have)
	g.importTags(have)
	if !g.importLaunch(have.launch()) {
		found.Notes = append(found.Notes, "the launch template is left out, since its mixed instances policy has weights, attributes or templates of its own")
	}
	if topics := slices.Collect(maps.Keys(have.topics)); len(topics) == 1 {
		g.Topic, g.TopicTypes = &topics[0], set(have.topics[topics[0]])
	} else if len(topics) > 1 {
		found.Notes = append(found.Notes, "notification_topic is left out, since the group notifies several")
	}
	return found, nil
}

func (g *group) readToImport(ctx context.Context) (have *snapshot, err error) {
	j := &job{group: g, want: &goal{Topics: cloud.Topics{}}}
	j.region, err = g.pool.Open(ctx, g.access())
	if err != nil {
		return nil, err
	}
	g.Region = j.region.Name
	switch have, err = j.readAll(ctx); {
	case err != nil:
		return nil, err
	case !have.exists || have.deleting():
		return nil, fmt.Errorf("there is no such group in %s", g.Region)
	case have.tag(rollTag) != "":
		return nil, errors.New("a roll has its sizes raised: let that finish first")
	}
	return have, nil
}

func (g *group) importSettings(have *snapshot) {
	g.MinSize, g.MaxSize, g.DesiredCapacity = asInt(have.MinSize), asInt(have.MaxSize), asInt(have.DesiredCapacity)
	if subnets := commaSet(aws.ToString(have.VPCZoneIdentifier)); subnets != "" {
		g.Subnets = strings.Split(subnets, ", ")
	} else {
		g.Zones = setOrNil(have.AvailabilityZones)
	}
	g.PlacementGroup, g.HealthCheckType = unlessEmpty(aws.ToString(have.PlacementGroup)), have.HealthCheckType
	g.GracePeriod, g.Cooldown = asDuration(have.HealthCheckGracePeriod), asDuration(have.DefaultCooldown)
	if aws.ToInt32(have.MaxInstanceLifetime) > 0 {
		g.MaxLifetime = asDuration(have.MaxInstanceLifetime)
	}
	if aws.ToBool(have.NewInstancesProtectedFromScaleIn) {
		g.Protect = new(true)
	}
	if len(have.TerminationPolicies) > 0 {
		g.TerminationPolicies = have.TerminationPolicies
	}
	g.Metrics, g.Suspended = setOrNil(have.metrics()), setOrNil(have.suspended())
	g.LoadBalancers, g.TargetGroups = setOrNil(have.LoadBalancerNames), setOrNil(have.TargetGroupARNs)
}

func (g *group) importTags(have *snapshot) {
	for key, t := range have.tags() {
		if isReserved(key) {
			continue
		}
		into := &g.GroupTags
		if t.Propagate {
			into = &g.Tags
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[key] = t.Value
	}
}

// importLaunch reports whether the arguments can say how instances are made.
func (g *group) importLaunch(have launch) bool {
	overrides := have.policyTemplate().Overrides
	if slices.ContainsFunc(overrides, func(o types.LaunchTemplateOverrides) bool {
		return o.InstanceType == nil || o.WeightedCapacity != nil || o.LaunchTemplateSpecification != nil
	}) {
		return false
	}
	g.LaunchConfiguration = aws.ToString(have.configuration)
	if template := have.main(); template != nil {
		g.LaunchTemplate = &launchTemplate{Name: aws.ToString(template.LaunchTemplateName), Version: versionOf(template)}
		if g.LaunchTemplate.Name == "" {
			g.LaunchTemplate.ID = aws.ToString(template.LaunchTemplateId)
		}
	}
	if have.mixed == nil {
		return true
	}
	d := have.distribution()
	g.MixedInstances = &mixedInstances{
		OnDemandStrategy: d.OnDemandAllocationStrategy, OnDemandBase: asInt(d.OnDemandBaseCapacity),
		OnDemandPercent: asInt(d.OnDemandPercentageAboveBaseCapacity),
		SpotStrategy:    d.SpotAllocationStrategy, SpotPools: asInt(d.SpotInstancePools), SpotMaxPrice: d.SpotMaxPrice,
	}
	for _, override := range overrides {
		g.MixedInstances.InstanceTypes = append(g.MixedInstances.InstanceTypes, *override.InstanceType)
	}
	return true
}
