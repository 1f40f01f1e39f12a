package engine

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// newRun gathers, under the engine's lock, all that a job needs without it.
func (p *Program) newRun(job sched.Job, lane sched.Lane) *Run {
	n := p.nodeOf(job.Vertex)
	v := n.vertex
	r := &Run{
		program: p, node: n, vertex: v, key: n.key, edits: n.edits, job: job, lane: lane, started: time.Now(),
		record: n.record, claims: n.claims, gated: n.state.Gated(), causes: job.Causes, ledger: p.ledger, peers: p.peers(),
		dry:       p.options.DryRun || v.Lifecycle != nil && v.Lifecycle.Noop && !v.isGate() && !job.Undo,
		reverting: n.departure != nil,
		failure:   cmp.Or(n.conflict, v.Err),
		note:      p.notes[journalKey(v.Address)],
	}
	if r.reverting {
		r.dir, r.note.Unready = n.departure.dir, p.notes[journalKey(n.state.Name)].Unready
		if holder, covered := p.coveredBy(n.departure, n.outlastedBy); covered {
			r.heldBy = holder.nameFrom(p)
		}
		n.departure.done, n.departure.yielded = false, false
	}
	r.working, r.shared, n.undoing = r.started, n.state.Spec.Shared, job.Undo
	r.advisory = n.formerGate != nil && p.revertsAll()
	if job.Undo {
		r.failure = cmp.Or(n.rejection, errors.New("verify failed"))
	} else if n.hold != nil {
		r.dry, r.hold = true, n.hold
	}
	if p.options.DryRun && job.Awaits != nil {
		r.awaits = p.addressOf(job.Awaits)
	}
	if p.options.Cluster != nil && v.isShared() {
		r.sharing = p.newSharing(n)
	}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	if r.changingOver = p.changeoverOf(n); p.options.Running != nil && !r.reverting {
		r.rehearse(p.options.Running(v.Address))
	}
	n.runs++
	p.runs[r] = struct{}{}
	return r
}

// finish tells the scheduler and the world how a job went.
func (r *Run) finish(now time.Time) {
	p, n := r.program, r.node
	delete(p.runs, r)
	if !r.job.Aid { // which would end the wait for news
		n.resubscribe(r.subscriptions)
	}
	if n.runs--; n.retired {
		n.retire()
	}
	if r.job.Aid {
		r.finishAid(now)
		return
	}
	if r.uninstalled && p.reinstalled != nil {
		p.reinstalled[r.vertex.Address] = true
	}
	if r.err != nil && r.awaits == "" && p.options.DryRun {
		r.awaits = p.plannedRevertNear(n)
	}
	r.notePlan()
	result := sched.Result{Outcome: r.outcome(), Changed: r.changed || r.newData, Touched: r.touched}
	result.Deaf = r.reverting
	r.timeWait(&result, now)
	if result.Outcome == sched.Withheld {
		result.Changed = false
	} else if r.isUnknown() && result.Outcome == sched.WouldChange {
		result.Changed = true
	}
	result.Publishes = r.publish(result.Outcome)
	r.keepNote(result.Outcome, now)
	r.notePacing(result.Outcome)
	// A recovery that changes nothing has no event, but the last summary is now wrong.
	p.news = p.news || result.Outcome == sched.Converged && (n.state.Outcome() == sched.Failed || n.waitWasTold(now) || r.hold != nil && n.state.Outcome() == sched.Withheld)
	final := p.scheduler.Finish(r.job, result, now)
	r.report(result.Outcome, final)
	if result.Outcome != sched.Waiting && result.Outcome != sched.Deferred {
		n.waitingSince = nil
	}
	if r.reverting && result.Outcome == sched.Converged {
		p.finishRevert(n, now)
	}
	if r.touched || r.vertex.isData() {
		p.flushSoon()
	}
	for i := 0; r.peers != nil && i < len(p.engine.programs); i++ {
		p.engine.programs[i].flushSoon()
	}
}

// peers returns the journals of the other programs that change the host.
func (p *Program) peers() (peers ledgers) {
	for _, other := range p.engine.programs {
		if other != p && other.options.DryRun == p.options.DryRun {
			peers = append(peers, other.ledger)
		}
	}
	return peers
}

// isUnknown reports whether this is a plan that cannot be made yet. Any error
// counts if an ancestor would change first, for that may well remove its cause.
func (r *Run) isUnknown() bool {
	return r.program.options.DryRun && r.err != nil && (errors.Is(r.err, errAwaiting) || errors.Is(r.err, errUntried) || r.awaits != "" && r.failure == nil || r.waitsInPlan())
}

func (r *Run) outcome() sched.Outcome {
	interrupted := r.err != nil && !r.touched && !r.job.Undo && errors.Is(context.Cause(r.ctx), errStopped)
	switch {
	case r.deferred, interrupted:
		return sched.Deferred
	case r.isUnknown() && r.vertex.isData():
		return sched.Converged // its outputs are unknown, and those who read them say so
	case r.isUnknown():
		return sched.WouldChange
	case r.failsUnderHold():
		return sched.Withheld
	case r.err != nil && r.vertex.isData() && r.failure == nil && r.node.published != nil:
		return sched.Stale
	case r.waits() && r.standsAsItWas():
		return sched.Stale
	case r.waits():
		return sched.Waiting
	case r.err != nil:
		return sched.Failed
	case r.dry && r.changed && (r.vertex.Lifecycle.Noop || r.hold != nil):
		return sched.Withheld
	case r.dry && r.changed:
		return sched.WouldChange
	}
	return sched.Converged
}

// publish queues the outputs if they are news, and reports whether they were.
func (r *Run) publish(outcome sched.Outcome) bool {
	p, n := r.program, r.node
	if !r.vertex.WantOutputs || !r.vertex.isComplete() || n.retired || !n.vertex.sameWork(r.vertex) {
		return false
	}
	var values any
	switch {
	case r.isUnknown():
	case outcome == sched.WouldChange:
		values = r.predicted
	case outcome != sched.Converged && outcome != sched.Withheld:
		return false
	case r.outputs == nil && r.hold != nil && outcome == sched.Withheld:
		return false // it has yet to make them
	case r.outputs == nil:
		values = r.vertex.Kind.Outputs
	default:
		values = r.outputs
	}
	if n.hasPublished && reflect.DeepEqual(n.published, values) {
		return false
	}
	n.published, n.hasPublished = values, true
	p.outputs = append(p.outputs, Output{Address: r.vertex.Address, Resource: r.vertex.Resource, Values: values, node: n})
	select {
	case p.outputsReady <- struct{}{}:
	default:
	}
	return true
}

func (r *Run) keepNote(outcome sched.Outcome, now time.Time) {
	if r.reverting && outcome == sched.Converged {
		r.program.amendNote(r.node.state.Name, func(n *note) { n.Unready = false })
	}
	if r.dry || r.reverting || !r.vertex.isComplete() {
		return
	}
	spaced := r.vertex.Lifecycle.MinInterval > 0
	if r.note == (note{}) && !spaced {
		return
	}
	r.program.amendNote(r.vertex.Address, func(n *note) {
		if !spaced {
			n.ChangedAt = time.Time{}
		} else if r.changed {
			n.ChangedAt = now.Round(0).UTC()
		}
		if n.Unready = n.Unready && !r.ready; outcome == sched.Converged {
			n.Sensitive, n.Was = r.node.vertex.Sensitive != nil, ""
		}
	})
}

// reject gives a gate's error, or nil, to its members for when they are undone.
func (p *Program) reject(gate *node, err error) {
	for _, state := range gate.state.Members() {
		if member := p.nodeOf(state); member != nil {
			member.rejection = err
		}
	}
}
