package asg

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/resources/asg/internal/cloud"
)

// snapshot is a group as one read showed it, which may be as it was a moment ago.
type snapshot struct {
	types.AutoScalingGroup
	exists bool
	// topics is read only if it is managed.
	topics cloud.Topics
}

type sizes struct{ min, max, desired int32 }

func (s *snapshot) sizes() sizes {
	return sizes{aws.ToInt32(s.MinSize), aws.ToInt32(s.MaxSize), aws.ToInt32(s.DesiredCapacity)}
}

// deleting reports whether the group is being deleted, which is all that Status is set for.
func (s *snapshot) deleting() bool { return aws.ToString(s.Status) != "" }

func (s *snapshot) tags() map[string]*tag {
	tags := map[string]*tag{}
	for _, t := range s.Tags {
		tags[aws.ToString(t.Key)] = &tag{Value: aws.ToString(t.Value), Propagate: aws.ToBool(t.PropagateAtLaunch)}
	}
	return tags
}

func (s *snapshot) tag(key string) string { return or(s.tags()[key], tag{}).Value }

func (s *snapshot) suspended() []string {
	return each(s.SuspendedProcesses, func(p types.SuspendedProcess) string { return aws.ToString(p.ProcessName) })
}

func (s *snapshot) metrics() []string {
	return each(s.EnabledMetrics, func(m types.EnabledMetric) string { return aws.ToString(m.Metric) })
}

// members returns the instances that count towards the desired capacity, by id.
func (s *snapshot) members() []types.Instance { return where(s.staying(), isMember) }

// staying returns the instances that are not on their way out, by id.
func (s *snapshot) staying() []types.Instance {
	staying := where(s.Instances, func(i types.Instance) bool { return !inState(i, "Terminat", "Detach", "Warmed") })
	slices.SortFunc(staying, func(a, b types.Instance) int { return strings.Compare(idOf(a), idOf(b)) })
	return staying
}

// isChanging reports whether AWS is still at work on the group.
func (s *snapshot) isChanging() bool {
	members := s.members()
	return s.deleting() || len(where(members, isHealthy)) < len(members) || capacity(members) != s.sizes().desired
}

func idOf(i types.Instance) string { return aws.ToString(i.InstanceId) }

func inState(i types.Instance, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(i.LifecycleState), prefix) })
}

func isMember(i types.Instance) bool { return !inState(i, "Standby", "EnteringStandby") }

// isRetained reports whether a lifecycle policy keeps the instance until somebody terminates it.
func isRetained(i types.Instance) bool {
	return strings.HasSuffix(string(i.LifecycleState), ":Retained")
}

func isHealthy(i types.Instance) bool {
	return i.LifecycleState == types.LifecycleStateInService && strings.EqualFold(aws.ToString(i.HealthStatus), "Healthy")
}

// capacity counts instances in the unit of the group's sizes.
func capacity(instances []types.Instance) (total int32) {
	for _, i := range instances {
		weight, _ := strconv.ParseInt(aws.ToString(i.WeightedCapacity), 10, 32) // most have none
		total += max(int32(weight), 1)
	}
	return total
}

func among(ids []string) func(types.Instance) bool {
	return func(i types.Instance) bool { return slices.Contains(ids, idOf(i)) }
}
