package asg

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tend/tend/engine/resource"
)

const (
	largestSize = 1_000_000
	// maxTags leaves room for tend's two among the 50 that a group may have.
	maxTags = 48
)

var processes = []string{
	"Launch", "Terminate", "AddToLoadBalancer", "AlarmNotification", "AZRebalance",
	"HealthCheck", "InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions",
	"RemoveFromLoadBalancerLowPriority",
}

func (g *group) Validate() error {
	var p resource.Problems
	unprintable := strings.ContainsFunc(g.Name, func(r rune) bool { return r < ' ' || r == ':' })
	p.If(g.Name == "" || utf8.RuneCountInString(g.Name) > 255 || unprintable, "name", "it must have 1 to 255 characters, and no colon or control character")
	p.If(g.AssumeRole != "" && !strings.HasPrefix(g.AssumeRole, "arn:"), "assume_role", `it must be an ARN, such as "arn:aws:iam::123456789012:role/deploy"`)
	p.If(g.WaitTimeout == 0, "wait_timeout", "it must be more than 0s")
	g.validateSizes(&p)
	g.validateLaunch(&p)
	g.validateSettings(&p)
	g.validateLists(&p)
	validateTags(&p, "tags", g.Tags)
	validateTags(&p, "group_tags", g.GroupTags)
	p.If(len(g.Tags)+len(g.GroupTags) > maxTags, "tags", "there may be at most %d, since a group takes 50 and tend needs two", maxTags)
	for key := range g.GroupTags {
		_, twice := g.Tags[key]
		p.If(twice, "group_tags", "%q is also in tags", key)
	}
	if r := g.Rolling; r != nil {
		p.If(r.BatchSize < 1 || r.BatchSize > largestSize, "rolling_replace", "batch_size must be from 1 to %d", largestSize)
		p.If(r.byAWS() && len(r.Instances) > 0, "rolling_replace", `an instance refresh cannot replace named instances: use the strategy "surge"`)
	}
	return p.Err()
}

func outside(n *int, least, most int) bool { return n != nil && (*n < least || *n > most) }

func (g *group) validateSizes(p *resource.Problems) {
	p.If(outside(g.MinSize, 0, largestSize), "min_size", "it must be from 0 to %d", largestSize)
	p.If(outside(g.MaxSize, 0, largestSize), "max_size", "it must be from 0 to %d", largestSize)
	p.If(outside(g.DesiredCapacity, 0, largestSize), "desired_capacity", "it must be from 0 to %d", largestSize)
	above := func(a, b *int) bool { return a != nil && b != nil && *a > *b }
	if above(g.MinSize, g.MaxSize) {
		p.If(true, "min_size", "%d is above max_size, which is %d", *g.MinSize, *g.MaxSize)
	} else {
		p.If(above(g.MinSize, g.DesiredCapacity), "desired_capacity", "it is below min_size")
		p.If(above(g.DesiredCapacity, g.MaxSize), "desired_capacity", "it is above max_size")
	}
	p.If(g.DetachDecrement && g.DesiredCapacity != nil, "decrement_desired_capacity", "it would contradict desired_capacity")
}

func (g *group) validateLaunch(p *resource.Problems) {
	if t := g.LaunchTemplate; t != nil {
		p.If(g.LaunchConfiguration != "", "launch_configuration", "a group has either this or a launch_template")
		p.If((t.Name == "") == (t.ID == ""), "launch_template", "it needs either a name or an id")
		number, _ := strconv.Atoi(t.Version) // 0 is no version either
		isNumber := number > 0 && strconv.Itoa(number) == t.Version
		p.If(!isNumber && t.Version != latest && t.Version != byDefault, "launch_template", `version must be a number from 1, "$Latest" or "$Default", not %q`, t.Version)
	}
	if m := g.MixedInstances; m != nil {
		const argument = "mixed_instances_policy"
		p.If(g.LaunchTemplate == nil, argument, "it needs a launch_template")
		p.If(outside(m.OnDemandBase, 0, largestSize), argument, "on_demand_base_capacity must be from 0 to %d", largestSize)
		p.If(outside(m.OnDemandPercent, 0, 100), argument, "on_demand_percentage_above_base_capacity must be from 0 to 100")
		p.If(outside(m.SpotPools, 1, 20), argument, "spot_instance_pools must be from 1 to 20")
	}
}

func (g *group) validateSettings(p *resource.Problems) {
	checkSeconds := func(argument string, d *time.Duration) {
		p.If(d != nil && (*d%time.Second != 0 || *d > math.MaxInt32*time.Second), argument, "it must be whole seconds, and less than 68 years")
	}
	checkSeconds("health_check_grace_period", g.GracePeriod)
	checkSeconds("default_cooldown", g.Cooldown)
	checkSeconds("max_instance_lifetime", g.MaxLifetime)
	p.If(g.MaxLifetime != nil && *g.MaxLifetime != 0 && *g.MaxLifetime < 24*time.Hour, "max_instance_lifetime", "it must be at least 24h, or 0s for no limit")
	if g.HealthCheckType != nil {
		p.OneOf("health_check_type", strings.Split(*g.HealthCheckType, ","), []string{"EC2", "ELB", "EBS", "VPC_LATTICE"})
	}
	hasTopic := g.Topic != nil && *g.Topic != ""
	p.If(hasTopic && !strings.HasPrefix(*g.Topic, "arn:"), "notification_topic", "it must be the ARN of a topic")
	p.If(!hasTopic && g.TopicTypes != nil, "notification_types", "it needs a notification_topic")
	p.OneOf("notification_types", g.TopicTypes, append([]string{"autoscaling:TEST_NOTIFICATION"}, usualNotifications...))
}

func (g *group) validateLists(p *resource.Problems) {
	p.If(g.Zones != nil && g.Subnets != nil, "availability_zones", "the subnets decide the zones, so give only one of the two")
	p.OneOf("suspended_processes", g.Suspended, processes)
	for _, list := range []struct {
		argument   string
		values     []string
		mayBeEmpty bool
	}{
		{"availability_zones", g.Zones, false}, {"subnets", g.Subnets, false},
		{"termination_policies", g.TerminationPolicies, false}, {"notification_types", g.TopicTypes, false},
		{"load_balancers", g.LoadBalancers, true}, {"target_group_arns", g.TargetGroups, true}, {"metrics", g.Metrics, true},
	} {
		p.If(list.values != nil && len(list.values) == 0 && !list.mayBeEmpty, list.argument, "it cannot be empty")
		p.If(slices.Contains(list.values, ""), list.argument, "an element is an empty string")
	}
	for _, arn := range g.TargetGroups {
		p.If(arn != "" && !strings.HasPrefix(arn, "arn:"), "target_group_arns", "%q is not an ARN", arn)
	}
}

func validateTags(p *resource.Problems, argument string, tags map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		p.If(isReserved(key), argument, "%q is reserved, as are all keys that begin with aws: or tend:", key)
		p.If(key == "" || utf8.RuneCountInString(key) > 128, argument, "a key must have 1 to 128 characters")
		p.If(utf8.RuneCountInString(tags[key]) > 256, argument, "the value of %q has more than 256 characters", key)
	}
}
