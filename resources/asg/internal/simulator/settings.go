package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (r *Region) create(f form) Fault {
	name := f.Get("AutoScalingGroupName")
	if r.Groups[name] != nil {
		return refuse("AlreadyExists", "A group with the name %s already exists", name)
	}
	g := &Group{
		AutoScalingGroupName: name, AutoScalingGroupARN: "arn:aws:autoscaling:" + r.Name + ":123456789012:autoScalingGroup:1:autoScalingGroupName/" + name,
		HealthCheckType: "EC2", DefaultCooldown: 300, TerminationPolicies: []string{"Default"}, Topics: map[string][]string{},
	}
	if fault := r.update(g, f); fault.Code != "" {
		return fault
	}
	if len(g.AvailabilityZones) == 0 || g.LaunchConfigurationName == "" && r.current(g) == nil {
		return invalid("A group needs a zone or subnet, and a launch template or configuration")
	}
	r.Groups[name] = g
	return g.putTags(f)
}

// update changes all or nothing.
func (r *Region) update(group *Group, f form) Fault {
	g := *group
	g.MinSize, g.MaxSize = f.number("MinSize", g.MinSize), f.number("MaxSize", g.MaxSize)
	g.DesiredCapacity = f.number("DesiredCapacity", max(g.MinSize, min(g.DesiredCapacity, g.MaxSize)))
	if g.DesiredCapacity < g.MinSize || g.DesiredCapacity > g.MaxSize {
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", g.DesiredCapacity, g.MinSize, g.MaxSize)
	}
	g.PlacementGroup, g.HealthCheckType = f.text("PlacementGroup", g.PlacementGroup), f.text("HealthCheckType", g.HealthCheckType)
	g.HealthCheckGracePeriod, g.DefaultCooldown = f.number("HealthCheckGracePeriod", g.HealthCheckGracePeriod), f.number("DefaultCooldown", g.DefaultCooldown)
	g.MaxInstanceLifetime = f.number("MaxInstanceLifetime", g.MaxInstanceLifetime)
	const protected = "NewInstancesProtectedFromScaleIn"
	g.NewInstancesProtectedFromScaleIn = f.text(protected, strconv.FormatBool(g.NewInstancesProtectedFromScaleIn)) == "true"
	if policies := f.list("TerminationPolicies", ""); policies != nil {
		g.TerminationPolicies = policies
	}
	if zones := f.list("AvailabilityZones", ""); zones != nil {
		g.AvailabilityZones = zones
	}
	g.VPCZoneIdentifier = f.text("VPCZoneIdentifier", g.VPCZoneIdentifier)
	if f.Get("VPCZoneIdentifier") != "" {
		if !strings.HasPrefix(g.VPCZoneIdentifier, "subnet-") {
			return invalid("The subnet ID '%s' does not exist", g.VPCZoneIdentifier)
		}
		g.AvailabilityZones = []string{r.Name + "a"}
	}
	fault := r.updateLaunch(&g, f)
	if fault.Code == "" {
		*group = g
	}
	return fault
}

func (r *Region) updateLaunch(g *Group, f form) Fault {
	const mixed = "MixedInstancesPolicy."
	template, fault := r.specification(f, "LaunchTemplate.")
	inner, innerFault := r.specification(f, mixed+"LaunchTemplate.LaunchTemplateSpecification.")
	configuration := f.Get("LaunchConfigurationName")
	switch {
	case fault.Code != "" || innerFault.Code != "":
		return cmp.Or(fault, innerFault)
	case configuration != "" && !slices.Contains(r.Configurations, configuration):
		return invalid("Launch configuration name not found - %s", configuration)
	case template != nil && inner != nil, configuration != "" && cmp.Or(template, inner) != nil:
		return invalid("Valid requests must contain either LaunchTemplate, LaunchConfigurationName or MixedInstancesPolicy")
	case template != nil || configuration != "":
		g.LaunchConfigurationName, g.LaunchTemplate, g.MixedInstancesPolicy = configuration, template, nil
	case inner != nil:
		m := *cmp.Or(g.MixedInstancesPolicy, &Mixed{Percent: 100, Spot: "lowest-price"})
		m.Template, m.Base = inner, f.number(mixed+"InstancesDistribution.OnDemandBaseCapacity", m.Base)
		m.Percent = f.number(mixed+"InstancesDistribution.OnDemandPercentageAboveBaseCapacity", m.Percent)
		m.Spot = f.text(mixed+"InstancesDistribution.SpotAllocationStrategy", m.Spot)
		for i, name := range f.list(mixed+"LaunchTemplate.Overrides", ".InstanceType") {
			m.Overrides = append(m.Overrides[:i:i], Override{name, f.Get(fmt.Sprint(mixed, "LaunchTemplate.Overrides.member.", i+1, ".WeightedCapacity"))})
		}
		g.LaunchConfigurationName, g.LaunchTemplate, g.MixedInstancesPolicy = "", nil, &m
	}
	return Fault{}
}

func (r *Region) specification(f form, prefix string) (*Specification, Fault) {
	id, name := f.Get(prefix+"LaunchTemplateId"), f.Get(prefix+"LaunchTemplateName")
	template := r.Templates[name+strings.TrimPrefix(id, "lt-")]
	switch {
	case id == "" && name == "":
		return nil, Fault{}
	case id != "" && name != "":
		return nil, invalid("Valid requests must contain either launchTemplateId or LaunchTemplateName")
	case template == nil:
		return nil, invalid("The specified launch template does not exist")
	}
	return &Specification{template.ID, template.Name, f.text(prefix+"Version", "$Default")}, Fault{}
}

func (g *Group) putTags(f form) Fault {
	g.deleteTags(f)
	for i, key := range f.list("Tags", ".Key") {
		prefix := "Tags.member." + strconv.Itoa(i+1)
		g.Tags = append(g.Tags, Tag{key, f.Get(prefix + ".Value"), f.Get(prefix+".PropagateAtLaunch") == "true"})
	}
	slices.SortFunc(g.Tags, func(a, b Tag) int { return strings.Compare(a.Key, b.Key) })
	return Fault{}
}

func (g *Group) deleteTags(f form) {
	g.Tags = slices.DeleteFunc(g.Tags, func(t Tag) bool { return slices.Contains(f.list("Tags", ".Key"), t.Key) })
}

func union(list, more []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(list, more))))
}

func minus(list, less []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(less, s) })
}
