package asg

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tend/tend/engine/resource"
)

// existencePart is the original of a group that tend has created or deleted.
// All other parts are fragments of a goal.
const existencePart = "existence"

type existence struct {
	Existed bool `json:"existed"`
	// Token is the value of [createdTag] on any group that this resource creates. The
	// name alone proves nothing: someone may have put another group in its place.
	Token string `json:"token"`
}

// originals returns what the group was before tend changed it.
func originals(run resource.Run) (was existence, back *goal, err error) {
	saved, err := run.Backups().Originals()
	back = &goal{}
	for i := 0; i < len(saved) && err == nil; i++ {
		if saved[i].Part == existencePart {
			err = saved[i].Decode(&was)
		} else {
			err = saved[i].Decode(back)
		}
	}
	return was, back, err
}

// token returns the one in the journal, or else a new one.
func (j *job) token() (string, error) {
	was, _, err := originals(j.run)
	if was.Token == "" {
		return rand.Text(), err
	}
	return was.Token, err
}

func (g *group) Revert(ctx context.Context, run resource.Run) error {
	var last memo
	if _, err := run.State().Recall(&last); err != nil {
		return err
	}
	// A roll that was cut short has no original, and still has the sizes raised.
	if saved, err := run.Backups().Originals(); err != nil || len(saved) == 0 && !last.Waiting {
		return err
	}
	was, back, err := originals(run)
	if err != nil {
		return err
	}
	return g.work(ctx, run, back, func(j *job, have *snapshot) error {
		switch declared, err := j.declaredByAnother(ctx, have); {
		case err != nil:
			return fmt.Errorf("cannot tell whether another resource manages the group %q now: %w", g.Name, err)
		case declared:
			run.Warn("the group %q is still declared, with another region, profile or role: it stays as it is, and no revert will delete it", g.Name)
		case was.Token != "" && have.tag(createdTag) == was.Token:
			return j.ensureAbsent(ctx, have)
		case was.Existed:
			run.Warn("tend has deleted the group %q, or begun to, and cannot bring it back", g.Name)
		case !have.exists || have.deleting():
		case was.Token != "":
			run.Warn("the group %q is not the one that tend created, so it stays", g.Name)
		default:
			return j.ensurePresent(ctx, have)
		}
		return nil
	})
}

// declaredByAnother reports whether a live resource reaches the same group by other
// words. Only AWS can tell that two profiles, or a region and none, mean the same.
func (j *job) declaredByAnother(ctx context.Context, have *snapshot) (bool, error) {
	for _, resource := range j.run.Neighbours().Others() {
		other, ok := resource.(*group)
		if !ok || other.Name != j.Name || !have.exists {
			continue
		}
		var theirs *types.AutoScalingGroup
		err := j.idle(func() error {
			region, err := j.pool.Open(ctx, other.access())
			if err == nil {
				theirs, err = region.Group(ctx, j.Name)
			}
			return err
		})
		if err != nil {
			return false, err
		}
		if theirs != nil && aws.ToString(theirs.AutoScalingGroupARN) == aws.ToString(have.AutoScalingGroupARN) {
			return true, nil
		}
	}
	return false, nil
}
