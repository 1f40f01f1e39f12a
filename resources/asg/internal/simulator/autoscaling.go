package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

func (r *Region) autoScaling(action string, f form) (string, Fault) {
	switch action {
	case "DescribeAutoScalingGroups":
		return r.describeGroups(f)
	case "DescribeNotificationConfigurations":
		return r.describeTopics(f), Fault{}
	case "DescribeLaunchConfigurations":
		name := f.Get("LaunchConfigurationNames.member.1")
		if !slices.Contains(r.Configurations, name) {
			return "", Fault{}
		}
		return wrap("LaunchConfigurations", wrap("member", element("LaunchConfigurationName", name))), Fault{}
	case "CreateAutoScalingGroup":
		return "", r.create(f)
	case "TerminateInstanceInAutoScalingGroup":
		return "", r.terminate(f)
	}
	name := cmp.Or(f.Get("AutoScalingGroupName"), f.Get("Tags.member.1.ResourceId"))
	g := r.Groups[name]
	switch {
	case g == nil:
		return "", invalid("AutoScalingGroup name not found - %s", name)
	case action == "DescribeScalingActivities":
		return members("Activities", g.activities), Fault{}
	case action == "DescribeInstanceRefreshes":
		return g.describeRefreshes(f), Fault{}
	case action == "DescribeWarmPool":
		return r.describeWarmPool(g, f), Fault{}
	case action == "StartInstanceRefresh":
		return r.startRefresh(g, f)
	}
	return "", r.change(g, action, f)
}

func (r *Region) change(g *Group, action string, f form) Fault {
	switch action {
	case "UpdateAutoScalingGroup":
		return r.update(g, f)
	case "DeleteAutoScalingGroup":
		return r.delete(g, f.Get("ForceDelete") == "true")
	case "CreateOrUpdateTags":
		return g.putTags(f)
	case "DeleteTags":
		g.deleteTags(f)
	case "SuspendProcesses":
		g.SuspendedProcesses = union(g.SuspendedProcesses, f.list("ScalingProcesses", ""))
	case "ResumeProcesses":
		g.SuspendedProcesses = minus(g.SuspendedProcesses, f.list("ScalingProcesses", ""))
	case "EnableMetricsCollection":
		g.EnabledMetrics = union(g.EnabledMetrics, f.list("Metrics", ""))
	case "DisableMetricsCollection":
		g.EnabledMetrics = minus(g.EnabledMetrics, f.list("Metrics", ""))
	case "AttachLoadBalancers", "DetachLoadBalancers":
		return r.attach(g, &g.LoadBalancerNames, f.list("LoadBalancerNames", ""), strings.HasPrefix(action, "Attach"))
	case "AttachLoadBalancerTargetGroups", "DetachLoadBalancerTargetGroups":
		return r.attach(g, &g.TargetGroupARNs, f.list("TargetGroupARNs", ""), strings.HasPrefix(action, "Attach"))
	case "PutNotificationConfiguration":
		g.Topics[f.Get("TopicARN")] = f.list("NotificationTypes", "")
	case "DeleteNotificationConfiguration":
		if g.Topics[f.Get("TopicARN")] == nil {
			return invalid("Notification Topic '%s' doesn't exist for the group", f.Get("TopicARN"))
		}
		delete(g.Topics, f.Get("TopicARN"))
	case "SetInstanceProtection":
		return g.forInstances(f, 50, func(i *Instance) { i.ProtectedFromScaleIn = f.Get("ProtectedFromScaleIn") == "true" })
	case "DetachInstances":
		return g.forInstances(f, 20, func(i *Instance) { r.detach(g, i, f.Get("ShouldDecrementDesiredCapacity") == "true") })
	default:
		return refuse("InvalidAction", "%s is not simulated", action)
	}
	return Fault{}
}

func (r *Region) describeGroups(f form) (string, Fault) {
	names, size := f.list("AutoScalingGroupNames", ""), f.number("MaxRecords", 50)
	if size > 100 || len(names) > max(size, 50) {
		return "", invalid("The number of group names that may be passed in is limited")
	}
	var stale map[string]string
	if len(r.history) > 0 {
		stale = r.history[r.random.IntN(len(r.history))]
	}
	var found []string
	for _, name := range names {
		if stale[name] != "" {
			found = append(found, stale[name])
		} else if stale == nil && r.Groups[name] != nil {
			found = append(found, element("member", r.Groups[name]))
		}
	}
	part, next := page(r, f, found, size)
	return wrap("AutoScalingGroups", strings.Join(part, "")) + token("NextToken", next), Fault{}
}

func (r *Region) describeTopics(f form) string {
	type entry struct{ AutoScalingGroupName, TopicARN, NotificationType string }
	var found []entry
	for _, name := range f.list("AutoScalingGroupNames", "") {
		topics := cmp.Or(r.Groups[name], &Group{}).Topics
		for _, topic := range slices.Sorted(maps.Keys(topics)) {
			for _, event := range topics[topic] {
				found = append(found, entry{name, topic, event})
			}
		}
	}
	part, next := page(r, f, found, f.number("MaxRecords", 50))
	return members("NotificationConfigurations", part) + token("NextToken", next)
}

func (r *Region) attach(g *Group, attached *[]string, names []string, attach bool) Fault {
	switch {
	case len(names) > 10:
		return invalid("At most 10 load balancers or target groups may be passed in")
	case !attach && len(minus(names, *attached)) > 0:
		return invalid("Trying to remove Load Balancers that are not part of the group")
	case attach && slices.ContainsFunc(names, func(name string) bool { return r.Balancers[name] == nil }):
		return invalid("Provided Load Balancers may not be valid")
	}
	*attached = minus(*attached, names)
	if attach {
		*attached = union(*attached, names)
	}
	for _, i := range g.Live() {
		if !attach {
			r.deregister(names, i.InstanceId)
		} else if i.LifecycleState == "InService" {
			r.register(names, i)
		}
	}
	return Fault{}
}

func (g *Group) find(id string) *Instance {
	if i := slices.IndexFunc(g.Instances, func(i *Instance) bool { return i.InstanceId == id }); i >= 0 {
		return g.Instances[i]
	}
	return nil
}

func (g *Group) forInstances(f form, limit int, change func(*Instance)) Fault {
	ids := f.list("InstanceIds", "")
	if len(ids) > limit || slices.ContainsFunc(ids, func(id string) bool { return g.find(id) == nil }) {
		return invalid("There are more than %d instances, or one is not part of the group", limit)
	}
	for _, id := range ids {
		change(g.find(id))
	}
	return Fault{}
}

func (r *Region) detach(g *Group, i *Instance, decrement bool) {
	r.deregister(g.balancers(), i.InstanceId)
	g.Instances = slices.DeleteFunc(g.Instances, func(other *Instance) bool { return other == i })
	if decrement {
		g.DesiredCapacity--
	}
}

// terminate counts an instance again if it is terminating already.
func (r *Region) terminate(f form) Fault {
	for _, g := range r.Groups {
		i := g.find(f.Get("InstanceId"))
		if i == nil {
			continue
		}
		if f.Get("ShouldDecrementDesiredCapacity") == "true" {
			if g.DesiredCapacity == g.MinSize {
				return invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate group's min size constraint.", g.MinSize)
			}
			g.DesiredCapacity--
		}
		if slices.ContainsFunc(g.balancers(), func(name string) bool { return r.Balancers[name].targets[i.InstanceId] != nil }) {
			g.Undrained++
		}
		r.End(g, i)
		return Fault{}
	}
	return invalid("Instance Id not found - No managed instance found for instance ID: %s", f.Get("InstanceId"))
}

func (r *Region) delete(g *Group, force bool) Fault {
	if !force && (len(g.Instances) > 0 || g.WarmPoolConfiguration != nil) {
		return refuse("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances still in the group.")
	}
	g.Status, g.MinSize, g.MaxSize, g.DesiredCapacity = "Delete in progress", 0, 0, 0
	for _, i := range slices.DeleteFunc(g.All(), (*Instance).Ended) {
		r.End(g, i)
	}
	g.WarmPoolConfiguration = nil
	return Fault{}
}
