package receiver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tend/tend/engine/resource"
)

// sentBatch is one batch in the receiver's hands.
type sentBatch struct {
	process *process
	calls   []*call // by id; nil once answered
	open    int
	// current is the id whose turn it is, or between.
	current int
	changes []Change
}

const between = -1

// exchange sends a batch and hands out the answers. If the receiver cannot go on,
// one call at most is blamed, and the rest are left for its successor.
func exchange(p *process, batch []*call) (left []*call, usable bool) {
	requests := make([]numberedRequest, len(batch))
	for id, c := range batch {
		requests[id] = numberedRequest{id, c.request}
	}
	go p.send(requests) // more than a pipe holds, and a receiver that hangs reads nothing
	r := &sentBatch{process: p, calls: batch, open: len(batch), current: between}
	for usable = true; usable && r.open > 0; {
		usable = r.step()
	}
	return slices.DeleteFunc(r.calls, func(c *call) bool { return c == nil }), usable
}

// step waits for one message, and reports whether more can follow.
func (r *sentBatch) step() bool {
	c, begun := r.awaited(), r.current != between
	var overdue <-chan time.Time
	var due time.Time
	if c.limit > 0 {
		overdue, due = time.After(c.limit), time.Now().Add(c.limit)
	}
	r.process.setDue(due)
	var cancelled <-chan struct{}
	if begun {
		cancelled = c.ctx.Done()
	}
	var err error
	select {
	case m := <-r.process.messages:
		return r.handle(m)
	case <-overdue:
		err = fmt.Errorf("timed out after %s, so Puppet was stopped", c.limit.Round(100*time.Millisecond))
	case <-cancelled:
		err = context.Cause(c.ctx)
	case <-r.process.ended:
		if repeatable := c.request.Noop || !begun; repeatable && !c.suspect {
			c.suspect = true
			return false
		}
		err = fmt.Errorf("no answer from Puppet: %w", r.process.err)
	}
	r.process.stop()
	if !begun {
		err = resource.Untouched(err)
	}
	c.finish(Result{}, err)
	return false
}

// awaited returns the call whose turn it is. Between turns, the time is that
// of the call that can wait longest.
func (r *sentBatch) awaited() (longest *call) {
	if r.current != between {
		return r.calls[r.current]
	}
	for _, c := range r.calls {
		if c != nil && (longest == nil || longest.limit != 0 && (c.limit == 0 || c.limit > longest.limit)) {
			longest = c
		}
	}
	return longest
}

func (r *sentBatch) handle(m message) bool {
	if m.Stale {
		return false
	}
	if m.ID < 0 || m.ID >= len(r.calls) || r.calls[m.ID] == nil {
		return true
	}
	c := r.calls[m.ID]
	r.changes = append(r.changes, m.Changes...)
	switch {
	case m.Begun:
		r.begin(m.ID)
	case m.Done && m.Error != "":
		c.finish(Result{}, errors.New(m.Error))
		r.drop(m.ID)
	case m.Done:
		c.finish(Result{r.changes, m.Warnings}, nil)
		r.drop(m.ID)
	}
	return true
}

func (r *sentBatch) begin(id int) {
	if r.current != between {
		r.calls[r.current].setTurn(false) // it was put off, to be tried alone
	}
	c := r.calls[id]
	r.current, r.changes = id, nil
	wanted := c.setTurn(true)
	if c.request.Noop {
		return
	}
	r.process.send(wanted)
	if !wanted {
		r.drop(id)
	}
}

func (r *sentBatch) drop(id int) {
	r.calls[id], r.current, r.changes = nil, between, nil
	r.open--
}
