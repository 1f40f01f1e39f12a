package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/internal/schema"
)

// lead is the job of a resource with cluster scope on its coordinator.
func (r *Run) lead(seat Seat) error {
	r.Slow()
	s, own := r.sharing, r.ctx
	ctx, cancel := context.WithCancelCause(seat.Term)
	defer cancel(nil)
	defer context.AfterFunc(own, func() { cancel(context.Cause(own)) })()
	r.ctx, r.ledger, s.leading = ctx, &ledger{Journal: seat.Journal, dry: r.dry}, true
	defer func() { r.ctx = own }()

	if r.claims.real != "" {
		if err := errors.Join(r.program.upgrade(r.ledger), r.ledger.flush()); err != nil {
			return err
		}
	}
	if r.note.Was != "" {
		if err := errors.Join(r.ledger.move(r.note.Was, r.key), r.ledger.flush()); err != nil {
			return err
		}
	}
	if err := r.readVerdicts(func(key string) ([]byte, error) { return r.ledger.get(journal.Outputs, key) }); err != nil {
		return err
	}
	if err := r.adoptVerdict(); err != nil {
		return err
	}
	r.takeCausesFromVerdict()
	failure := protect(r.work)
	if seat.Term.Err() != nil && !r.touched {
		return context.Cause(seat.Term)
	}
	if r.hold != nil && (r.changed || failure != nil) {
		return failure // the verdict stays as it was, and so the work stays owed
	}
	if r.dry {
		r.ledger = &ledger{Journal: seat.Journal} // only the verdict is written
	}
	if err := r.passVerdict(seat, failure); err != nil {
		return errors.Join(failure, fmt.Errorf("the cluster could not be told: %w", err))
	}
	if failure != nil || r.reverting {
		return failure
	}
	return r.noticeChanges()
}

// announceChange comes before a coordinator's first change. It is a fenced write,
// so a deposed coordinator gets no further.
func (r *Run) announceChange(unready bool) error {
	s := r.sharing
	if s == nil || !s.leading {
		return nil
	}
	next := s.verdict
	next.Arguments, next.State, next.Error = s.arguments, verdictChanging, ""
	next.Untold, next.Owed, next.Unready = true, r.Refreshed(), next.Unready || unready
	r.ready = r.ready && !unready
	r.putVerdict(next)
	return r.ledger.flush()
}

func (r *Run) putVerdict(v verdict) {
	data, _ := json.Marshal(v) // plain fields and valid JSON
	r.ledger.put(journal.Outputs, journalKey(r.sharing.address), data)
}

// passVerdict writes how the run went, together with what the resource has
// remembered. It tries for as long as the term lasts, since losing that would have
// the next coordinator do the work again.
func (r *Run) passVerdict(seat Seat, failure error) error {
	s := r.sharing
	next, err := r.verdictOn(failure, seat)
	switch {
	case err != nil:
		return err
	case r.reverting && failure == nil:
		r.ledger.put(journal.Outputs, journalKey(r.sharing.address), nil)
		if s.verdict.Former != nil && !s.final { // hosts that a wave has yet to reach still have it
			r.putVerdict(verdict{Release: s.release, Former: s.verdict.Former})
		}
		r.program.ledger.put(journal.Memos, heardKey(r.key), nil)
	case r.asked && !r.dry || r.touched || s.adopted || !reflect.DeepEqual(next, s.verdict):
		r.putVerdict(next)
	}
	for s.verdict = next; ; {
		if err := r.ledger.flush(); !isWait(err) || !r.touched {
			return err
		}
		select {
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		case <-time.After(quietWait):
		}
	}
}

func (r *Run) verdictOn(failure error, seat Seat) (next verdict, err error) {
	s := r.sharing
	next = s.verdict
	next.Untold = next.Untold || r.changed && !r.dry || r.newData
	next.Unready = r.note.Unready && !r.ready
	switch interrupted := r.ctx.Err() != nil; {
	case failure == nil:
		if len(s.heard) == 0 {
			s.heard = nil
		}
		change := next.Change
		if next.Untold {
			change = rand.Text()
		}
		next = verdict{Arguments: s.arguments, Done: s.arguments, State: verdictConverged, Change: change, Heard: s.heard, Unread: !r.vertex.WantOutputs}
		if r.outputs != nil && !next.Unread {
			next.Outputs, err = schema.MarshalAll(r.outputs)
		}
		s.stamp(&next)
	case !r.touched && (r.deferred || interrupted || isWait(failure)):
	case interrupted || !r.job.Last:
		next.Arguments, next.State, next.Error, next.Owed = s.arguments, verdictChanging, "", r.Refreshed()
	default:
		next.Arguments, next.State, next.Owed, next.Office = s.arguments, verdictFailed, r.Refreshed(), seat.Office
		next.Error = fmt.Sprintf("on the coordinator, %s: %s", seat.Coordinator, r.program.scrubOutput(failure.Error()))
	}
	return next, err
}
