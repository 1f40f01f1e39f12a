package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/asg/internal/cloud"
)

func (j *job) ensureAbsent(ctx context.Context, have *snapshot) error {
	if !have.exists {
		return j.publish(ctx, have)
	}
	if err := j.checkDeletion(have); err != nil {
		return err
	}
	token, err := j.token()
	if err != nil {
		return err
	}
	diffs := []resource.Diff{{Field: "state", Before: "present", After: "absent"}}
	var pool []types.Instance
	err = j.idle(func() (err error) {
		pool, err = j.warmPool(ctx, have)
		return err
	})
	if err != nil {
		return err
	}
	for _, i := range slices.Concat(have.staying(), where(have.Instances, isRetained), pool) {
		diffs = append(diffs, resource.Diff{Field: "instances", Item: idOf(i), Before: origin(i), After: "terminated"})
	}
	return j.run.Change(resource.Change{
		Diff: diffs, Outputs: outputs{},
		Originals: []resource.Original{{Part: existencePart, State: existence{Existed: true, Token: token}}},
		Apply: func() error {
			if err := j.idle(func() error { return j.delete(ctx, have) }); err != nil {
				return j.markUntouched(err)
			}
			return j.publish(ctx, &snapshot{})
		},
	})
}

// checkDeletion keeps a group from being emptied if it could then not be deleted.
func (j *job) checkDeletion(have *snapshot) error {
	switch protection := have.DeletionProtection; {
	case have.deleting():
	case protection == types.DeletionProtectionPreventAllDeletion, protection == types.DeletionProtectionPreventForceDeletion && j.ForceDelete:
		return fmt.Errorf("the group's deletion protection is %s", protection)
	case j.ForceDelete:
	case have.WarmPoolConfiguration != nil:
		return errors.New("the group has a warm pool: delete that, or set force_delete")
	case len(have.members()) < len(have.staying()):
		return errors.New("the group has instances on standby, which scaling to zero does not end: return them to service, or set force_delete")
	case len(have.Instances) > 0 && slices.Contains(have.suspended(), "Terminate"):
		return errors.New("the group cannot scale to zero while the process Terminate is suspended: resume it, or set force_delete")
	default:
		return checkRetained(have)
	}
	return nil
}

func checkRetained(have *snapshot) error {
	retained := each(where(have.Instances, isRetained), idOf)
	if len(retained) == 0 {
		return nil
	}
	return fmt.Errorf("the group retains %s, and cannot be deleted until that is terminated: do so, or set force_delete", strings.Join(retained, ", "))
}

func (j *job) delete(ctx context.Context, have *snapshot) error {
	steps := []step{func(ctx context.Context) error { return j.resize(ctx, sizes{}) }, j.awaitEmpty, j.deleteNotifications, j.remove}
	if have.deleting() {
		steps = nil
	} else if j.ForceDelete {
		steps = []step{j.remove}
	}
	if err := j.do(ctx, steps...); err != nil && !cloud.Says(err, "name not found") {
		return err
	}
	return j.awaitDeletion(ctx)
}

// awaitEmpty also lifts the protection from instances, which may still be launching with it.
func (j *job) awaitEmpty(ctx context.Context) error {
	progress := j.reporter("instances")
	return j.withCause(ctx, j.await(ctx, j.WaitTimeout, func() (string, error) {
		now, err := j.read(ctx)
		err = cmp.Or(err, checkRetained(now))
		if err != nil || len(now.Instances) == 0 {
			return "", err
		}
		protected := where(now.staying(), isProtected)
		if err := j.do(ctx, inParts(each(protected, idOf), maxProtect, j.unprotect)...); err != nil {
			return "", err
		}
		first := now.Instances[0]
		missing := fmt.Sprintf("%d left\n%s is %s", len(now.Instances), idOf(first), first.LifecycleState)
		progress("terminating", 0, missing)
		return "the group is not empty: " + missing, nil
	}))
}

func (j *job) unprotect(ctx context.Context, ids []string) error {
	_, err := j.region.Scaling.SetInstanceProtection(ctx,
		&autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &j.Name, InstanceIds: ids, ProtectedFromScaleIn: aws.Bool(false)})
	if cloud.Is(err, "ValidationError") {
		return nil // one of them has moved on since the read, and the next read will tell
	}
	return err
}

// deleteNotifications removes the notifications. They end with the group in any case, so a
// failure to list them is no reason to leave it standing empty.
func (j *job) deleteNotifications(ctx context.Context) error {
	optionalRead, cancel := context.WithTimeout(ctx, j.timing.optionalRead)
	defer cancel()
	topics, _ := j.region.Topics(optionalRead, j.Name)
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		if err := j.notify(ctx, topic, nil); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) remove(ctx context.Context) error {
	return failure(j.region.Scaling.DeleteAutoScalingGroup(ctx,
		&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: &j.Name, ForceDelete: &j.ForceDelete}))
}

func (j *job) awaitDeletion(ctx context.Context) error {
	return j.await(ctx, j.WaitTimeout, func() (string, error) {
		now, err := j.read(ctx)
		if !now.exists {
			return "", err
		}
		return fmt.Sprintf("AWS is still deleting the group, which has %d instances", len(now.Instances)), nil
	})
}
