package asg

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
)

type outputs struct {
	ARN       string     `tend:"arn" doc:"The group's ARN, or an empty string if it is absent."`
	Instances []instance `tend:"instances" doc:"The instances that are not leaving, by id. Each has id, zone, address (the private one), health (Healthy or Unhealthy), lifecycle_state (such as Pending or InService) and version (of its template, or the name of its launch configuration)."`
	Healthy   int        `tend:"healthy_instances" doc:"How many of them are InService and Healthy."`
}

type instance struct {
	ID             string `tend:"id" json:"id"`
	Zone           string `tend:"zone" json:"zone"`
	Address        string `tend:"address" json:"address"`
	Health         string `tend:"health" json:"health"`
	LifecycleState string `tend:"lifecycle_state" json:"lifecycle_state"`
	Version        string `tend:"version" json:"version"`
}

// publish sets the outputs, and tells the watch whether the group is changing.
func (j *job) publish(ctx context.Context, have *snapshot) error {
	w, _ := resource.Kept[watch](j.run)
	w.changing.Store(have.isChanging())
	if !j.run.Info().WantsOutputs {
		return nil
	}
	staying := have.staying()
	if err := j.idle(func() error { return j.learnAddresses(ctx, w, staying) }); err != nil {
		return err
	}
	j.run.Output(outputs{
		ARN: aws.ToString(have.AutoScalingGroupARN), Healthy: len(where(staying, isHealthy)),
		Instances: each(staying, func(i types.Instance) instance {
			return instance{
				ID: idOf(i), Zone: aws.ToString(i.AvailabilityZone), Address: w.addresses[idOf(i)],
				Health: aws.ToString(i.HealthStatus), LifecycleState: string(i.LifecycleState),
				Version: or(or(i.LaunchTemplate, specification{}).Version, aws.ToString(i.LaunchConfigurationName)),
			}
		}),
	})
	return nil
}

// learnAddresses asks only about new instances, since a private address never changes.
// EC2 may learn of one after Auto Scaling does, and one in service is worth waiting for.
func (j *job) learnAddresses(ctx context.Context, w *watch, instances []types.Instance) error {
	known := w.addresses
	w.addresses = make(map[string]string, len(instances))
	for _, i := range instances {
		w.addresses[idOf(i)] = known[idOf(i)]
	}
	unknown := func(i types.Instance) bool { return w.addresses[idOf(i)] == "" }
	err := j.await(ctx, j.timing.lag, func() (string, error) {
		ids := each(where(instances, unknown), idOf)
		machines, err := j.region.Machines(ctx, ids)
		missing := ""
		for _, i := range where(instances, unknown) {
			machine, found := machines[idOf(i)]
			w.addresses[idOf(i)] = machine.Address
			if !found && isHealthy(i) {
				missing = "EC2 does not know " + idOf(i)
			}
		}
		return missing, err
	})
	if errors.Is(err, errTimeout) {
		return nil // it has ended, and the group will notice
	}
	return err
}
