package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/resource"
)

// DefaultWaitTimeout is how long a single run waits for other hosts.
const DefaultWaitTimeout = 5 * time.Minute

const (
	// quietWait is how long a wait goes unreported, and counts as work under way.
	quietWait = time.Second
	// outageRecheck is the safety net of a wait for a service, which may fail a
	// request without anybody hearing that it was ever away.
	outageRecheck = 5 * time.Second
)

// waitError is an error that makes a resource wait, and not fail, if it has changed
// nothing. It runs again on a call through [run.Subscribe]. A time from WaitUntil marks
// the outage of a service, and is when a single run gives up on that.
type waitError interface {
	error
	WaitUntil() time.Time
}

// clusterWait is a wait for a coordinator, which unlike a resource's own has no timeout in an agent.
type clusterWait string

func (w clusterWait) Error() string        { return string(w) }
func (w clusterWait) WaitUntil() time.Time { return time.Time{} }

func isWait(err error) bool {
	_, ok := errors.AsType[waitError](err)
	return ok
}

// outageDeadline is zero unless the error is that of a service that is away.
func outageDeadline(err error) time.Time {
	if w, ok := errors.AsType[waitError](err); ok {
		return w.WaitUntil()
	}
	return time.Time{}
}

func (r *run) Subscribe(subscribe func(changed func()) (cancel func())) {
	r.subscriptions = append(r.subscriptions, subscribe(r.node.inputChanged))
}

func (n *node) inputChanged() {
	p := n.program
	p.engine.mu.Lock()
	defer p.engine.unlock()
	// A single run follows only what it waits for, and data, which it may itself change.
	if n.orphan != nil && n.state.Outcome() == sched.Converged {
		return
	}
	if !n.retired && (p.engine.isAgent() || n.vertex.IsData() || n.runs > 0 || n.state.Outcome() == sched.Waiting) {
		p.scheduler.Dirty(n.state, sched.Input, time.Now())
	}
}

func (n *node) resubscribe(next []func()) {
	n.program.engine.afterUnlock(n.subscriptions...)
	n.subscriptions = next
}

func (r *run) waits() bool { return r.err != nil && !r.changed && !r.job.Undo && isWait(r.err) }

// waitsInPlan reports whether a plan has met a wait, which it does not sit out.
func (r *run) waitsInPlan() bool {
	return !r.program.engine.isAgent() && r.waits() && outageDeadline(r.err).IsZero()
}

// staysConverged reports whether an outage kept a converged resource from a mere
// check. Its dependents are then still repaired.
func (r *run) staysConverged() bool {
	was := r.node.state.Outcome()
	return (was == sched.Converged || was == sched.Stale) && !r.asked && !r.note.Unready &&
		r.job.Causes&(sched.Start|sched.Edit) == 0 && !outageDeadline(r.err).IsZero()
}

// timeWait says when a waiting resource is to be looked at again, or fails it.
func (r *run) timeWait(result *sched.Result, now time.Time) {
	if result.Outcome != sched.Waiting {
		return
	}
	n, isAgent := r.node, r.program.engine.isAgent()
	if n.waitingSince == nil {
		n.waitingSince = new(now)
	}
	result.Until = r.waitDeadline()
	if !result.Until.IsZero() && !now.Before(result.Until) {
		result.Outcome = sched.Failed
		if outageDeadline(r.err).IsZero() {
			r.err = fmt.Errorf("gave up after %s: %s", result.Until.Sub(*n.waitingSince), r.err.Error())
		}
		return
	}
	sooner := func(t time.Time) {
		if result.Until.IsZero() || t.Before(result.Until) {
			result.Until = t
		}
	}
	if !outageDeadline(r.err).IsZero() {
		sooner(now.Add(outageRecheck))
	}
	if !n.waitWasReported(now) {
		sooner(n.waitingSince.Add(quietWait))
	} else {
		result.Stalled = isAgent
	}
}

// waitDeadline is zero for a wait without end.
func (r *run) waitDeadline() time.Time {
	p, timeout := r.program, r.vertex.Lifecycle.Timeout
	if timeout == r.vertex.Kind.Timeout {
		timeout = 0 // that was meant for the kind's own work
	}
	if !p.engine.isAgent() {
		if deadline := outageDeadline(r.err); !deadline.IsZero() {
			return deadline
		}
		return r.node.waitingSince.Add(cmp.Or(timeout, p.options.WaitTimeout, DefaultWaitTimeout))
	}
	if _, own := errors.AsType[resource.WaitError](r.err); own && timeout > 0 {
		return r.node.waitingSince.Add(timeout)
	}
	return time.Time{}
}

func (n *node) waitWasReported(now time.Time) bool {
	return n.waitingSince != nil && now.Sub(*n.waitingSince) >= quietWait
}

func (r *run) reportWait(outcome sched.Outcome) {
	event := event.Event{Type: event.Waiting, Address: r.vertex.Address, Cause: r.event().Cause, Message: r.err.Error()}
	if outcome == sched.Waiting && r.node.waitWasReported(time.Now()) && !r.node.repeats(event) {
		r.program.emit(event)
	}
}
