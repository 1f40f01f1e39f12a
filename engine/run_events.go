package engine

import (
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// report emits the events that tell how a job went.
func (r *Run) report(outcome sched.Outcome, final bool) {
	p, n := r.program, r.node
	if outcome == sched.Deferred {
		return
	}
	r.noteTrouble()
	if outcome == sched.Waiting || outcome == sched.Stale && isWait(r.err) {
		r.reportWait(outcome)
		return
	}
	if r.vertex.isGate() {
		p.reject(n, r.err)
		r.reportWarnings()
		return
	}
	if outcome == sched.Converged && !r.changed && !r.reverting && r.warnings == nil {
		n.reported, n.refreshedBy, n.fedBy = 0, "", ""
		return
	}
	event := r.event()
	switch {
	case r.hold != nil && outcome == sched.Withheld:
		event.Type = Planned
		r.describeHold(&event)
	case r.isUnknown():
		if event.Type, event.Unknown, event.Source = Planned, true, r.awaits; isWait(r.err) {
			event.Notes = append(event.Notes, r.err.Error())
		} else if errors.Is(r.err, errUntried) {
			event.Message = r.err.Error()
		}
	case r.err != nil:
		event.Type, event.Message, n.unverified = Failed, r.err.Error(), nil
		if outcome == sched.Stale {
			event.Message += "\nits last good value stays in use"
		} else if !final {
			event.Type = Retrying
		}
	case r.dry && (r.changed || r.reverting):
		event.Type = Planned
	case r.reverting:
		event.Type = Reverted
	case r.changed:
		event.Type, n.reported, n.refreshedBy, n.fedBy = Changed, 0, "", ""
	}
	switch {
	case event.Type == "", r.repeated, r.err == nil && r.reverting && n.departure.succeeded:
	case (event.Type == Changed || event.Type == Reverted) && r.changed && n.state.Gated() && !n.retired:
		n.unverified = append(n.unverified[:min(len(n.unverified), maxUnverified-1)], event)
	case (event.Type == Planned || outcome == sched.Stale) && n.repeats(event):
		return
	default:
		p.emit(event)
	}
	r.reportWarnings()
}

func (r *Run) reportWarnings() {
	for _, warning := range r.warnings {
		r.program.emit(Event{Type: Warning, Address: r.vertex.Address, Message: warning})
	}
}

// noteTrouble keeps for [Program.Inspect] what is amiss.
func (r *Run) noteTrouble() {
	switch {
	case r.err != nil:
		r.node.trouble = &trouble{message: r.err.Error()}
	case r.dry && r.changed:
		r.node.trouble = &trouble{changes: r.markedChanges()}
		r.program.scrubChanges(r.node.trouble.changes)
	default:
		r.node.trouble = nil
	}
}

func (r *Run) event() Event {
	now := time.Now()
	event := Event{
		Address: r.vertex.Address, Cause: causeName(r.causes), Notes: r.notes,
		Manages: r.manages(), Paths: r.paths,
		Overwritten: r.overwritten, Took: now.Sub(r.started), Flapping: r.node.state.Flaps(now),
	}
	switch {
	case r.reverting:
		event.Cause = causeRemoved
	case r.Refreshed():
		event.Source = r.node.refreshedBy
	case r.causes&sched.Edit != 0 && r.node.editedBy == byData:
		event.Cause, event.Source = causeData, r.node.fedBy
	case r.Started():
		event.Source = r.node.fedBy
	}
	if !r.job.Undo {
		event.Changes = r.markedChanges()
	}
	return event
}

func causeName(causes sched.Cause) string {
	switch {
	case causes&sched.Refresh != 0:
		return "refresh"
	case causes&sched.Edit != 0:
		return "edit"
	case causes&sched.Start != 0:
		return "start"
	case causes&sched.Drift != 0:
		return "drift"
	case causes&sched.Retry != 0:
		return "retry"
	case causes&sched.Poll != 0:
		return "poll"
	case causes&sched.News != 0:
		return "drift"
	}
	return "edit"
}

// repeats reports whether the event says just what the node's last one did.
func (n *node) repeats(event Event) bool {
	hash := maphash.String(hashSeed, fmt.Sprint(event.Unknown, event.Changes, event.Message))
	same := hash == n.reported
	n.reported = hash
	return same
}

// maxUnverified bounds the events that wait for a gate which is blocked for long.
const maxUnverified = 16
