package asg

import (
	"errors"
	"fmt"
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

type problems []error

func (p *problems) when(wrong bool, argument, format string, args ...any) {
	if wrong {
		*p = append(*p, &resource.ArgumentError{Argument: argument, Problem: fmt.Sprintf(format, args...)})
	}
}

func (g *group) Validate() error {
	var p problems
	unprintable := strings.ContainsFunc(g.Name, func(r rune) bool { return r < ' ' || r == ':' })
	p.when(g.Name == "" || utf8.RuneCountInString(g.Name) > 255 || unprintable, "name", "it must have 1 to 255 characters, and no colon or control character")
	p.when(g.AssumeRole != "" && !strings.HasPrefix(g.AssumeRole, "arn:"), "assume_role", `it must be an ARN, such as "arn:aws:iam::123456789012:role/deploy"`)
	p.when(g.WaitTimeout == 0, "wait_timeout", "it must be more than 0s")
	g.validateSizes(&p)
	g.validateLaunch(&p)
	g.validateSettings(&p)
	g.validateLists(&p)
	p.tags("tags", g.Tags)
	p.tags("group_tags", g.GroupTags)
	p.when(len(g.Tags)+len(g.GroupTags) > maxTags, "tags", "there may be at most %d, since a group takes 50 and tend needs two", maxTags)
	for key := range g.GroupTags {
		_, twice := g.Tags[key]
		p.when(twice, "group_tags", "%q is also in tags", key)
	}
	if r := g.Rolling; r != nil {
		p.when(r.BatchSize < 1 || r.BatchSize > largestSize, "rolling_replace", "batch_size must be from 1 to %d", largestSize)
		p.when(r.byAWS() && len(r.Instances) > 0, "rolling_replace", `an instance refresh cannot replace named instances: use the strategy "surge"`)
	}
	return errors.Join(p...)
}

func outside(n *int, least, most int) bool { return n != nil && (*n < least || *n > most) }

func (g *group) validateSizes(p *problems) {
	p.when(outside(g.MinSize, 0, largestSize), "min_size", "it must be from 0 to %d", largestSize)
	p.when(outside(g.MaxSize, 0, largestSize), "max_size", "it must be from 0 to %d", largestSize)
	p.when(outside(g.DesiredCapacity, 0, largestSize), "desired_capacity", "it must be from 0 to %d", largestSize)
	above := func(a, b *int) bool { return a != nil && b != nil && *a > *b }
	if above(g.MinSize, g.MaxSize) {
		p.when(true, "min_size", "%d is above max_size, which is %d", *g.MinSize, *g.MaxSize)
	} else {
		p.when(above(g.MinSize, g.DesiredCapacity), "desired_capacity", "it is below min_size")
		p.when(above(g.DesiredCapacity, g.MaxSize), "desired_capacity", "it is above max_size")
	}
	p.when(g.DetachDecrement && g.DesiredCapacity != nil, "decrement_desired_capacity", "it would contradict desired_capacity")
}

func (g *group) validateLaunch(p *problems) {
	if t := g.LaunchTemplate; t != nil {
		p.when(g.LaunchConfiguration != "", "launch_configuration", "a group has either this or a launch_template")
		p.when((t.Name == "") == (t.ID == ""), "launch_template", "it needs either a name or an id")
		number, _ := strconv.Atoi(t.Version) // 0 is no version either
		isNumber := number > 0 && strconv.Itoa(number) == t.Version
		p.when(!isNumber && t.Version != latest && t.Version != byDefault, "launch_template", `version must be a number from 1, "$Latest" or "$Default", not %q`, t.Version)
	}
	if m := g.MixedInstances; m != nil {
		const argument = "mixed_instances_policy"
		p.when(g.LaunchTemplate == nil, argument, "it needs a launch_template")
		p.when(outside(m.OnDemandBase, 0, largestSize), argument, "on_demand_base_capacity must be from 0 to %d", largestSize)
		p.when(outside(m.OnDemandPercent, 0, 100), argument, "on_demand_percentage_above_base_capacity must be from 0 to 100")
		p.when(outside(m.SpotPools, 1, 20), argument, "spot_instance_pools must be from 1 to 20")
	}
}

func (g *group) validateSettings(p *problems) {
	checkSeconds := func(argument string, d *time.Duration) {
		p.when(d != nil && (*d%time.Second != 0 || *d > math.MaxInt32*time.Second), argument, "it must be whole seconds, and less than 68 years")
	}
	checkSeconds("health_check_grace_period", g.GracePeriod)
	checkSeconds("default_cooldown", g.Cooldown)
	checkSeconds("max_instance_lifetime", g.MaxLifetime)
	p.when(g.MaxLifetime != nil && *g.MaxLifetime != 0 && *g.MaxLifetime < 24*time.Hour, "max_instance_lifetime", "it must be at least 24h, or 0s for no limit")
	if g.HealthCheckType != nil {
		p.among("health_check_type", strings.Split(*g.HealthCheckType, ","), []string{"EC2", "ELB", "EBS", "VPC_LATTICE"})
	}
	hasTopic := g.Topic != nil && *g.Topic != ""
	p.when(hasTopic && !strings.HasPrefix(*g.Topic, "arn:"), "notification_topic", "it must be the ARN of a topic")
	p.when(!hasTopic && g.TopicTypes != nil, "notification_types", "it needs a notification_topic")
	p.among("notification_types", g.TopicTypes, append([]string{"autoscaling:TEST_NOTIFICATION"}, usualNotifications...))
}

func (g *group) validateLists(p *problems) {
	p.when(g.Zones != nil && g.Subnets != nil, "availability_zones", "the subnets decide the zones, so give only one of the two")
	p.among("suspended_processes", g.Suspended, processes)
	for _, list := range []struct {
		argument   string
		values     []string
		mayBeEmpty bool
	}{
		{"availability_zones", g.Zones, false}, {"subnets", g.Subnets, false},
		{"termination_policies", g.TerminationPolicies, false}, {"notification_types", g.TopicTypes, false},
		{"load_balancers", g.LoadBalancers, true}, {"target_group_arns", g.TargetGroups, true}, {"metrics", g.Metrics, true},
	} {
		p.when(list.values != nil && len(list.values) == 0 && !list.mayBeEmpty, list.argument, "it cannot be empty")
		p.when(slices.Contains(list.values, ""), list.argument, "an element is an empty string")
	}
	for _, arn := range g.TargetGroups {
		p.when(arn != "" && !strings.HasPrefix(arn, "arn:"), "target_group_arns", "%q is not an ARN", arn)
	}
}

func (p *problems) among(argument string, values, choices []string) {
	for _, value := range values {
		p.when(!slices.Contains(choices, value), argument, "%q is not one of %s", value, strings.Join(choices, ", "))
	}
}

func (p *problems) tags(argument string, tags map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		p.when(isReserved(key), argument, "%q is reserved, as are all keys that begin with aws: or tend:", key)
		p.when(key == "" || utf8.RuneCountInString(key) > 128, argument, "a key must have 1 to 128 characters")
		p.when(utf8.RuneCountInString(tags[key]) > 256, argument, "the value of %q has more than 256 characters", key)
	}
}
