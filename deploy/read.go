package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/suggest"
)

// HistoryKey returns the key of an update that has ended.
func HistoryKey(name string, revision int) string {
	return fmt.Sprintf("%s%s/%09d", etcd.HistoryPrefix, name, revision)
}

func decodeRecord(e *etcd.Entry) (Deployment, error) {
	d, err := etcd.Decode[Deployment](e)
	d.Version = e.Revision()
	return d, err
}

// decodeRecords returns those that can be read, and an error for the others.
func decodeRecords(snapshot etcd.Snapshot) (all []Deployment, err error) {
	for _, e := range snapshot.Under(etcd.RolloutsPrefix) {
		d, unreadable := decodeRecord(e)
		err = errors.Join(err, unreadable)
		if unreadable == nil {
			all = append(all, d)
		}
	}
	return all, err
}

// List returns the deployments that have not been deleted.
func List(ctx context.Context, store *etcd.Store) ([]Deployment, error) {
	all, err := ListWithDeleted(ctx, store)
	return slices.DeleteFunc(all, Deployment.Deleted), err
}

// ListWithDeleted also returns those that only hosts which have yet to catch up still run.
func ListWithDeleted(ctx context.Context, store *etcd.Store) ([]Deployment, error) {
	snapshot, err := store.List(ctx, etcd.RolloutsPrefix)
	if err != nil {
		return nil, err
	}
	return decodeRecords(snapshot)
}

// Find returns a deployment's record, even if it is deleted. Without one, only the name is set.
func Find(ctx context.Context, store *etcd.Store, name string) (Deployment, error) {
	if err := etcd.CheckName("deployment", name); err != nil {
		return Deployment{}, err
	}
	snapshot, err := store.List(ctx, etcd.RolloutKey(name))
	if err != nil {
		return Deployment{}, err
	}
	d, err := decodeRecord(snapshot.Get(etcd.RolloutKey(name)))
	d.Name = name
	return d, err
}

// Get returns a deployment, or an error that suggests another.
func Get(ctx context.Context, store *etcd.Store, name string) (Deployment, error) {
	d, err := Find(ctx, store, name)
	if err != nil || d.Version != 0 && !d.Deleted() {
		return d, err
	}
	others, _ := List(ctx, store) // they only serve the hint
	var names []string
	for _, other := range others {
		names = append(names, other.Name)
	}
	if hint := suggest.Sentence(name, slices.Values(names)); hint != "" {
		return d, fmt.Errorf("there is no deployment named %q.%s", name, hint)
	}
	return d, fmt.Errorf("there is no deployment named %q", name)
}

// History returns a deployment's updates, oldest first, with the one under way.
func History(ctx context.Context, store *etcd.Store, name string) ([]Update, error) {
	snapshot, err := store.List(ctx, etcd.HistoryPrefix+name+"/", etcd.RolloutKey(name))
	if err != nil {
		return nil, err
	}
	var updates []Update
	for _, e := range snapshot.Under(etcd.HistoryPrefix) {
		u, err := etcd.Decode[Update](e)
		if err != nil {
			return nil, err
		}
		updates = append(updates, u)
	}
	d, err := decodeRecord(snapshot.Get(etcd.RolloutKey(name)))
	if d.Version != 0 && !d.Update.State.Ended() {
		updates = append(updates, d.Update)
	}
	return updates, err
}

// InUse returns the revisions that a host may yet be told to run.
func (d Deployment) InUse() []int {
	numbers := []int{d.Update.Revision}
	if d.Current != nil {
		numbers = append(numbers, d.Current.Revision)
	}
	for _, release := range d.Strays {
		numbers = append(numbers, release.Revision)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
