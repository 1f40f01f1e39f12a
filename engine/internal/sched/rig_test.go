package sched

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rig is the least of a driver: a journal, a clock, and a log of what the
// scheduler asked for.
type rig struct {
	*Scheduler
	now    time.Time
	saved  map[string]Pending
	timers map[*Vertex]time.Time
	log    []string
}

func newRig(persistent bool) *rig {
	return &rig{Scheduler: New(persistent), now: epoch, saved: map[string]Pending{}, timers: map[*Vertex]time.Time{}}
}

func (r *rig) logf(format string, args ...any) { r.log = append(r.log, fmt.Sprintf(format, args...)) }

// crash forgets all but the journal.
func (r *rig) crash() {
	r.Scheduler = New(r.persistent)
	clear(r.timers)
}

func (r *rig) newVertex(name string, spec Spec) *Vertex {
	cause := Start
	if spec.Role != Work {
		cause = 0
	}
	v := NewVertex(name, cause, r.saved[name], time.Time{})
	v.Spec = spec
	return v
}

func (r *rig) start(lane Lane, bulk bool) (Job, bool) {
	job, ok := r.Next(lane, bulk)
	switch {
	case !ok:
	case job.Undo:
		r.logf("undo %s", job.Vertex.Name)
	case job.Awaits != nil:
		r.logf("run %s (%s), awaiting %s", job.Vertex.Name, flags(job.Causes, causeNames), job.Awaits.Name)
	default:
		r.logf("run %s (%s)", job.Vertex.Name, flags(job.Causes, causeNames))
	}
	return job, ok
}

// obey carries out the commands of the last event and returns them.
func (r *rig) obey() []Command {
	commands := r.Commands()
	for _, c := range commands {
		name := c.Vertex.Name
		switch c.Op {
		case SetTimer:
			r.timers[c.Vertex] = c.At
			r.logf("wake %s in %s", name, c.At.Sub(r.now))
		case SavePending:
			r.saved[name] = c.Vertex.Pending()
			r.logf("save %s: %s", name, flags(c.Vertex.Pending(), debtNames))
		case Blocked:
			r.logf("%s is blocked by %s", name, c.Other.Name)
		case Refreshed:
			r.logf("%s refreshes %s", c.Other.Name, name)
		case Verified:
			r.logf("%s is verified", name)
		case Flapping:
			r.logf("%s is flapping", name)
		case Spaced:
			r.logf("%s is spaced", name)
		}
	}
	return commands
}

// nextTimer returns the vertex whose timer is due first, or nil.
func (r *rig) nextTimer() *Vertex {
	if len(r.timers) == 0 {
		return nil
	}
	return slices.MinFunc(slices.Collect(maps.Keys(r.timers)), func(a, b *Vertex) int {
		if order := r.timers[a].Compare(r.timers[b]); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
}

func (r *rig) fire(v *Vertex) {
	if at := r.timers[v]; at.After(r.now) {
		r.now = at
	}
	delete(r.timers, v)
	r.Tick(v, r.now)
}

var (
	causeNames   = []string{"start", "edit", "refresh", "drift", "recheck", "retry", "poll", "news"}
	debtNames    = []string{"owed", "untold", "lingering", "behind"}
	outcomeNames = []string{"", "converged", "failed", "would-change", "withheld", "stale", "deferred", "waiting"}
)

func flags[T ~uint8](set T, names []string) string {
	var found []string
	for bit, name := range names {
		if set&(1<<bit) != 0 {
			found = append(found, name)
		}
	}
	if found == nil {
		return "nothing"
	}
	return strings.Join(found, ", ")
}
