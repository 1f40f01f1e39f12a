package history

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/tend/tend/etcd"
)

// Recorder follows one life of a store. It watches every member, so that it goes on for
// as long as any does, and so that it sees if two of them tell different histories.
type Recorder struct {
	members  []*clientv3.Client
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu        sync.Mutex
	revisions []Revision
	state     State
	fault     error
}

// Record begins at the start of the present epoch, which it asks the first endpoint for.
func Record(ctx context.Context, endpoints []string, credentials *tls.Config) (*Recorder, error) {
	r := &Recorder{state: State{}}
	watches, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop = stop
	eager := grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute})
	for _, endpoint := range endpoints {
		member, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: credentials, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{eager}})
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.members = append(r.members, member)
	}
	if err := r.list(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	for _, member := range r.members {
		r.watching.Go(func() { r.follow(watches, member) })
	}
	return r, nil
}

func (r *Recorder) list(ctx context.Context) error {
	epoch, err := r.members[0].Get(ctx, etcd.DefaultPrefix+etcd.EpochKey)
	if err != nil {
		return err
	} else if len(epoch.Kvs) == 0 {
		return errors.New("the store has no epoch")
	}
	first := Revision{Number: epoch.Kvs[0].ModRevision, Listed: true}
	all, err := r.members[0].Get(ctx, etcd.DefaultPrefix, clientv3.WithPrefix(), clientv3.WithRev(first.Number))
	if err != nil {
		return err
	}
	for _, kv := range all.Kvs {
		first.Writes = append(first.Writes, writeOf(kv))
	}
	r.revisions = []Revision{first}
	r.state.apply(first)
	return nil
}

func writeOf(kv *mvccpb.KeyValue) Write {
	return Write{Key: strings.TrimPrefix(string(kv.Key), etcd.DefaultPrefix), Stored: kv.Value, Revision: kv.ModRevision}
}

// follow starts again at the head if its member has been away for a compaction.
func (r *Recorder) follow(ctx context.Context, member *clientv3.Client) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		for response := range member.Watch(ctx, etcd.DefaultPrefix, clientv3.WithPrefix(), clientv3.WithRev(r.Head()+1)) {
			var revision Revision
			for i, event := range response.Events {
				revision.Number, revision.Writes = event.Kv.ModRevision, append(revision.Writes, writeOf(event.Kv))
				if i+1 == len(response.Events) || response.Events[i+1].Kv.ModRevision != revision.Number {
					r.add(member.Endpoints()[0], revision)
					revision = Revision{}
				}
			}
		}
	}
}

func (r *Recorder) add(member string, revision Revision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	same := func(a, b Write) bool { return a.Key == b.Key && slices.Equal(a.Stored, b.Stored) }
	switch at := int(revision.Number - r.revisions[0].Number); {
	case r.fault != nil:
	case at == len(r.revisions):
		r.revisions = append(r.revisions, revision)
		r.state.apply(revision)
	case at > len(r.revisions):
		r.fault = fmt.Errorf("the revisions before %d were missed", revision.Number)
	case !slices.EqualFunc(r.revisions[at].Writes, revision.Writes, same):
		r.fault = fmt.Errorf("%s disagrees about revision %d: it has %v, and another %v", member, revision.Number, revision.Writes, r.revisions[at].Writes)
	}
}

// Head returns the number of the last revision so far.
func (r *Recorder) Head() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.revisions[len(r.revisions)-1].Number
}

// State returns the store as of the last revision so far.
func (r *Recorder) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.state)
}

// Err says why there is no one whole history, after which no more is recorded.
func (r *Recorder) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

// Revisions returns those so far.
func (r *Recorder) Revisions() []Revision {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.revisions)
}

// Leader reports whether a member, by the place of its endpoint, says that it leads.
func (r *Recorder) Leader(ctx context.Context, member int) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, err := r.members[member].Status(ctx, r.members[member].Endpoints()[0])
	return err == nil && status.Leader == status.Header.MemberId
}

// Close ends the watches.
func (r *Recorder) Close() (err error) {
	r.stop()
	r.watching.Wait()
	for _, member := range r.members {
		if failed := member.Close(); !errors.Is(failed, context.Canceled) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
