package engine

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// AwaitFormer waits while a resource of the same kind that has left the program is still at
// work, if same takes it for this one under an earlier name. It is for kinds that own nothing,
// whose runs no claim keeps apart.
func (r *Run) AwaitFormer(ctx context.Context, same func(former Resource) bool) error {
	former := r.formerRuns(same)
	if former == nil {
		return nil
	}
	var err error
	r.withoutWorker(sched.Slow, func() {
		defer r.pauseTimeout()()
		for err == nil && r.formerRuns(same) != nil {
			select {
			case <-ctx.Done():
				err = context.Cause(ctx)
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	at := slices.IndexFunc(former, r.isRenamed)
	if err != nil || at < 0 {
		return err
	}
	if former[at].err != nil {
		r.causes |= sched.Start // the rename took its work for done
	}
	// What it journaled after the rename went under its old key, such as that it has succeeded.
	r.program.engine.mu.Lock()
	defer r.program.engine.unlock()
	return r.ledger.move(former[at].key, r.key)
}

func (r *Run) formerRuns(same func(Resource) bool) (found []*Run) {
	p := r.program
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	if r.node.retired {
		return nil // or two could wait for each other
	}
	for other := range p.runs {
		if other.node.retired && other.vertex.Kind == r.vertex.Kind && other.vertex.Resource != nil && same(other.vertex.Resource) {
			found = append(found, other)
		}
	}
	return found
}

func (r *Run) isRenamed(former *Run) bool {
	sameKeys := slices.Equal(instanceKey.FindAllString(former.vertex.Address, -1), instanceKey.FindAllString(r.vertex.Address, -1))
	return sameKeys && !former.reverting && former.key != r.key && reflect.DeepEqual(former.vertex.Resource, r.vertex.Resource)
}
