package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tend/tend/etcd"
)

// Cancel asks the coordinator to stop the update under way, and returns that.
func Cancel(ctx context.Context, store *etcd.Store, name, by string) (Update, error) {
	for {
		d, err := Get(ctx, store, name)
		if err != nil {
			return d.Update, err
		}
		next, err := d.cancelling(by, time.Now().UTC())
		if err != nil || d.Update.Phase == RollbackPhase {
			return d.Update, err
		}
		_, err = store.Commit(ctx, []etcd.Condition{d.Unchanged()}, next.replacing(d)...)
		if !errors.Is(err, etcd.ErrConflict) {
			return next.Update, err
		}
	}
}

// cancelling returns the record after a cancel.
func (d Deployment) cancelling(by string, now time.Time) (Deployment, error) {
	switch u := &d.Update; {
	case u.State.Ended():
		return d, fmt.Errorf("%s has no update under way: the last one, %d, is %s", d.Name, u.Revision, u.State)
	case u.State == Finalizing:
		return d, fmt.Errorf("update %d of %s is finalizing, which is too late to cancel it: roll it back instead", u.Revision, d.Name)
	case u.State == Staged: // nothing has begun, so it needs no coordinator
		u.Cancelled, u.CancelledBy = true, by
		d.abandon(u.cancelReason(), now)
	case u.Phase != RollbackPhase && !u.Cancelled:
		u.Cancelled, u.CancelledBy = true, by
	}
	return d, nil
}
