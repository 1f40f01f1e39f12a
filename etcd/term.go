package etcd

import (
	"context"
	"path"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// term is the time for which one candidate leads. Its condition is the fence of its writes.
//
// A request that got no answer may still wait in a paused member, and would land after
// later ones. So each also rests on a barrier, which the term moves before it goes on.
type term struct {
	Condition
	lease Lease
	end   context.CancelCauseFunc

	mu      sync.Mutex
	barrier Condition
	// unanswered says that a request which rests on this barrier may be on its way.
	unanswered bool
}

func newTerm(election Condition, lease Lease, end context.CancelCauseFunc) *term {
	return &term{Condition: election, lease: lease, end: end, barrier: Unchanged(path.Dir(election.key)+"/barrier", 0)}
}

type fenceKey struct{}

// TermRevision returns the revision at which the term of a context began.
func TermRevision(ctx context.Context) int64 {
	if t, ok := ctx.Value(fenceKey{}).(*term); ok {
		return t.revision
	}
	return 0
}

// transact sends a transaction behind the term's fence and barrier.
func (t *term) transact(ctx context.Context, s *Store, kv clientv3.KV, compares []clientv3.Cmp, ops []clientv3.Op) (*clientv3.TxnResponse, error) {
	for {
		barrier, moving := t.currentBarrier()
		txn, fences := kv.Txn(ctx), []clientv3.Cmp{s.compare(t.Condition), s.compare(barrier)}
		if moving {
			move, _, _ := s.stage(ctx, []Write{Put(barrier.key, true).Under(t.lease)}) // it is small
			txn = txn.If(fences...).Then(move...)
		} else {
			txn = txn.If(append(fences, compares...)...).Then(ops...)
		}
		response, err := txn.Else(clientv3.OpGet(s.config.Prefix+t.key), clientv3.OpGet(s.config.Prefix+barrier.key)).Commit()
		switch {
		case err != nil:
			if code, _ := classify(err); ctx.Err() != nil || isLost(code) {
				t.note(barrier, barrier.revision, true)
			}
			return nil, err
		case response.Succeeded && moving:
			t.note(barrier, response.Header.Revision, false)
		case response.Succeeded, t.isDeposed(response), revisionIn(response, 1) == barrier.revision:
			return response, nil
		default:
			t.note(barrier, revisionIn(response, 1), moving)
		}
	}
}

func (t *term) currentBarrier() (barrier Condition, unanswered bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.barrier, t.unanswered
}

// note records where a barrier stands now, unless another request has learnt more.
func (t *term) note(old Condition, revision int64, unanswered bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.barrier == old {
		t.barrier.revision, t.unanswered = revision, unanswered
	}
}

// isDeposed reports whether a transaction was refused because another leads.
func (t *term) isDeposed(refusal *clientv3.TxnResponse) bool {
	return revisionIn(refusal, 0) != t.revision
}

func revisionIn(refusal *clientv3.TxnResponse, read int) int64 {
	if found := refusal.Responses[read].GetResponseRange().Kvs; len(found) > 0 {
		return found[0].ModRevision
	}
	return 0
}
