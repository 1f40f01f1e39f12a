package simulator

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// health returns a target's state in the words of target groups.
func (r *Region) health(b *Balancer, id string) string {
	switch t := b.targets[id]; {
	case t == nil:
		return "unused"
	case t.draining:
		return "draining"
	case b.Unused || b.LacksZone == t.AvailabilityZone:
		return "unused"
	case !r.passed(t.since):
		return "initial"
	case b.Rejects != nil && b.Rejects(t.Instance):
		return "unhealthy"
	}
	return "healthy"
}

func (r *Region) register(balancers []string, i *Instance) {
	for _, name := range balancers {
		if targets := r.Balancers[name].targets; targets[i.InstanceId] == nil || targets[i.InstanceId].draining {
			targets[i.InstanceId] = &target{Instance: i, since: r.tick}
		}
	}
}

func (r *Region) deregister(balancers []string, id string) {
	for _, name := range balancers {
		if t := r.Balancers[name].targets[id]; t != nil && !t.draining {
			t.draining, t.since = true, r.tick
		}
	}
}

func (r *Region) loadBalancing(action string, f form) (string, Fault) {
	name, id := f.Get("LoadBalancerName"), f.Get("Instances.member.1.InstanceId")
	missing, unknown := "LoadBalancerNotFound", "InvalidInstance"
	if f.Has("TargetGroupArn") {
		name, id, missing, unknown = f.Get("TargetGroupArn"), f.Get("Targets.member.1.Id"), "TargetGroupNotFound", "InvalidTarget"
	}
	b := r.Balancers[name]
	if b == nil {
		return "", refuse(missing, "%s was not found", name)
	}
	switch action {
	case "RegisterTargets", "RegisterInstancesWithLoadBalancer":
		i := r.machines[slices.IndexFunc(r.machines, func(i *Instance) bool { return i.InstanceId == id })]
		if i.LifecycleState == "Terminating" {
			return "", refuse(unknown, "%s is not in a running state", id)
		}
		r.register([]string{name}, i)
	case "DeregisterTargets", "DeregisterInstancesFromLoadBalancer":
		if b.targets[id] == nil {
			return "", refuse(unknown, "%s is not registered", id)
		}
		r.deregister([]string{name}, id)
	default:
		return r.describeHealth(b, f.Has("TargetGroupArn")), Fault{}
	}
	return "", Fault{}
}

func (r *Region) describeHealth(b *Balancer, isTargetGroup bool) string {
	var classic, targets string
	for _, id := range slices.Sorted(maps.Keys(b.targets)) {
		state := r.health(b, id)
		words := map[string][2]string{
			"healthy":   {"InService", "N/A"},
			"draining":  {"InService", "Instance deregistration currently in progress."},
			"initial":   {"OutOfService", "Instance registration is still in progress."},
			"unhealthy": {"OutOfService", "Health checks failed with these codes: [502]"},
		}[state]
		description := element("Description", words[1])
		if state == "unused" {
			description = element("Reason", "Target.NotInUse") + element("Description", map[bool]string{
				true:  "Target group is not configured to receive traffic from the load balancer",
				false: "Target is in an Availability Zone that is not enabled for the load balancer",
			}[b.Unused])
		}
		classic += wrap("member", element("InstanceId", id)+element("State", words[0])+description)
		targets += wrap("member", wrap("Target", element("Id", id))+wrap("TargetHealth", element("State", state)+description))
	}
	if isTargetGroup {
		return wrap("TargetHealthDescriptions", targets)
	}
	return wrap("InstanceStates", classic)
}

func (r *Region) ec2(action string, f form) (string, Fault) {
	switch action {
	case "DescribeAvailabilityZones":
		return wrap("availabilityZoneInfo", wrap("item", element("zoneName", r.Name+"a"))+wrap("item", element("zoneName", r.Name+"b"))), Fault{}
	case "DescribeLaunchTemplates":
		part, next := page(r, f, slices.Sorted(maps.Keys(r.Templates)), f.number("MaxResults", 200))
		var items string
		for _, name := range part {
			items += element("item", r.Templates[name])
		}
		return wrap("launchTemplates", items) + token("nextToken", next), Fault{}
	case "DescribeInstances":
		return r.describeInstances(f)
	}
	return "", refuse("InvalidAction", "%s is not simulated", action)
}

func (r *Region) describeInstances(f form) (string, Fault) {
	ids := map[string]bool{}
	for n := 1; f.Has(fmt.Sprint("Filter.1.Value.", n)); n++ {
		ids[f.Get(fmt.Sprint("Filter.1.Value.", n))] = true
	}
	if len(ids) > 200 {
		return "", refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	}
	known := slices.DeleteFunc(slices.Clone(r.machines), func(i *Instance) bool { return !ids[i.InstanceId] || r.tick < i.born+r.Stale })
	part, next := page(r, f, known, f.number("MaxResults", 1000))
	var items string
	for _, i := range part {
		launched := time.Date(2026, 1, 1, 0, 0, i.born, 0, time.UTC)
		fields := element("instanceId", i.InstanceId) + element("privateIpAddress", i.Address) + element("launchTime", launched)
		items += wrap("item", wrap("instancesSet", wrap("item", fields)))
	}
	return wrap("reservationSet", items) + token("nextToken", next), Fault{}
}
