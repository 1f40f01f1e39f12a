package cloud

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	classictypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// Balancer is a classic load balancer or a target group.
type Balancer interface {
	String() string
	// Health describes the instances that it knows, by id.
	Health(ctx context.Context) (map[string]Health, error)
	// Add and Remove succeed also for an instance that it cannot know, or knows no more.
	Add(ctx context.Context, id string) error
	Remove(ctx context.Context, id string) error
}

// Health is what a balancer thinks of an instance. The zero value is one that it does not know.
type Health struct {
	// Serving says that it gets new requests, if any instance does. Busy says that it may have some.
	Serving, Busy bool
	Reason        string
}

// Balancers returns classic load balancers by name, and target groups by ARN.
func (r *Region) Balancers(names, targetGroups []string) []Balancer {
	var all []Balancer
	for _, name := range names {
		all = append(all, classicBalancer{r.classic, name})
	}
	for _, arn := range targetGroups {
		all = append(all, targetGroup{r.elb, arn})
	}
	return all
}

// NoSuchBalancer reports whether an error says that a [Balancer] does not exist.
func NoSuchBalancer(err error) bool { return Is(err, "LoadBalancerNotFound", "TargetGroupNotFound") }

func unlessUnknownInstance(err error) error {
	if Is(err, "InvalidInstance", "InvalidTarget") {
		return nil
	}
	return err
}

type classicBalancer struct {
	client *classic.Client
	name   string
}

func (b classicBalancer) String() string { return "load balancer " + b.name }

// Health names no instance, since one that is not known yet would fail the call.
func (b classicBalancer) Health(ctx context.Context) (map[string]Health, error) {
	reply, err := b.client.DescribeInstanceHealth(ctx, &classic.DescribeInstanceHealthInput{LoadBalancerName: &b.name})
	if err != nil {
		return nil, err
	}
	health := map[string]Health{}
	for _, instance := range reply.InstanceStates {
		state, reason := aws.ToString(instance.State), aws.ToString(instance.Description)
		// One that drains is still InService, and only the description tells.
		draining := strings.Contains(reason, "deregistration")
		health[aws.ToString(instance.InstanceId)] = Health{
			Serving: state == "InService" && !draining, Busy: state == "InService", Reason: cmp.Or(reason, state),
		}
	}
	return health, nil
}

func (b classicBalancer) Add(ctx context.Context, id string) error {
	_, err := b.client.RegisterInstancesWithLoadBalancer(ctx, &classic.RegisterInstancesWithLoadBalancerInput{
		LoadBalancerName: &b.name, Instances: []classictypes.Instance{{InstanceId: &id}},
	})
	return unlessUnknownInstance(err)
}

func (b classicBalancer) Remove(ctx context.Context, id string) error {
	_, err := b.client.DeregisterInstancesFromLoadBalancer(ctx, &classic.DeregisterInstancesFromLoadBalancerInput{
		LoadBalancerName: &b.name, Instances: []classictypes.Instance{{InstanceId: &id}},
	})
	return unlessUnknownInstance(err)
}

type targetGroup struct {
	client *elb.Client
	arn    string
}

func (g targetGroup) String() string { return "target group " + g.arn }

func (g targetGroup) Health(ctx context.Context) (map[string]Health, error) {
	reply, err := g.client.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &g.arn})
	if err != nil {
		return nil, err
	}
	health := map[string]Health{}
	inUse := slices.ContainsFunc(reply.TargetHealthDescriptions, func(target elbtypes.TargetHealthDescription) bool {
		return target.TargetHealth != nil && target.TargetHealth.State == elbtypes.TargetHealthStateEnumHealthy
	})
	for _, target := range reply.TargetHealthDescriptions {
		if target.Target == nil || target.TargetHealth == nil {
			continue
		}
		id, state := aws.ToString(target.Target.Id), target.TargetHealth.State
		if other, ok := health[id]; ok && !other.Serving {
			continue // on several ports, the worst counts
		}
		health[id] = Health{
			Serving: state == elbtypes.TargetHealthStateEnumHealthy || !inUse && isUnchecked(*target.TargetHealth),
			Busy:    state != elbtypes.TargetHealthStateEnumUnused,
			Reason:  cmp.Or(aws.ToString(target.TargetHealth.Description), string(state)),
		}
	}
	return health, nil
}

// isUnchecked reports whether the target group checks nobody's health, as when no listener
// sends to it. A target in a zone that its balancer lacks has the same reason code.
func isUnchecked(health elbtypes.TargetHealth) bool {
	return health.Reason == elbtypes.TargetHealthReasonEnumHealthCheckDisabled ||
		health.Reason == elbtypes.TargetHealthReasonEnumNotInUse && !strings.Contains(aws.ToString(health.Description), "Availability Zone")
}

func (g targetGroup) Add(ctx context.Context, id string) error {
	_, err := g.client.RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &g.arn, Targets: []elbtypes.TargetDescription{{Id: &id}}})
	return unlessUnknownInstance(err)
}

func (g targetGroup) Remove(ctx context.Context, id string) error {
	_, err := g.client.DeregisterTargets(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: &g.arn, Targets: []elbtypes.TargetDescription{{Id: &id}}})
	return unlessUnknownInstance(err)
}
