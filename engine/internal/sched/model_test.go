package sched

import (
	"maps"
	"slices"
	"time"
)

// thing is the model's view of a vertex. It outlasts renames and crashes, and
// knows only what a driver can see: the events it sent and the jobs it got.
type thing struct {
	vertex *Vertex
	in     []link
	job    *modelJob // of its present vertex

	asked     bool // a job must come, other than for a poll
	excused   bool // a job may come
	failed    bool
	holding   bool // its outputs are yet to be taken up
	changedAt time.Time

	// unverified says that a change of it waits for its gate.
	unverified bool
	// owed holds the latest change of each source that it has yet to react to,
	// and pledged those whose refresh its gate may yet undo.
	owed, pledged map[*thing]int
}

type link struct {
	from *thing
	EdgeType
}

type modelJob struct {
	Job
	thing     *thing
	key       string
	began     int
	permitted bool
	changed   bool
}

func (t *thing) spec() *Spec  { return &t.vertex.Spec }
func (t *thing) name() string { return t.vertex.Name }

func (t *thing) ancestors() (all []*thing) {
	for _, l := range t.in {
		for _, ancestor := range append(l.from.ancestors(), l.from) {
			if !slices.Contains(all, ancestor) {
				all = append(all, ancestor)
			}
		}
	}
	return all
}

func (t *thing) stage() Stage {
	stage := t.spec().Stage
	for _, ancestor := range t.ancestors() {
		stage = min(stage, ancestor.spec().Stage)
	}
	return stage
}

// hears reports whether a change of source is to refresh t.
func (t *thing) hears(source *thing) bool {
	return slices.ContainsFunc(t.in, func(l link) bool {
		return l.EdgeType != Orders && (l.from == source || l.from.spec().Role != Work && l.from.hears(source))
	})
}

// atWork reports whether a job of t is under way that is more than a poll.
func (t *thing) atWork() bool { return t.job != nil && (t.job.permitted || t.job.Causes&Poll == 0) }

func (w *world) gateOf(member *thing) *thing {
	for _, t := range w.things {
		if slices.Contains(t.in, link{member, Verifies}) {
			return t
		}
	}
	return nil
}

func (w *world) thingOf(v *Vertex) *thing {
	for _, t := range w.things {
		if t.vertex == v {
			return t
		}
	}
	w.failf("%s is not in the graph", v.Name)
	return nil
}

// owe notes that whoever hears the source must be refreshed from now on.
func (w *world) owe(source *thing) {
	source.unverified = false
	clear(source.pledged)
	for _, t := range w.things {
		if t.spec().Role == Work && t.hears(source) {
			t.owed[source] = w.step
		}
	}
}

func (w *world) checkStart(job Job, t *thing) {
	for _, other := range w.jobs {
		if other.Vertex.Name == t.name() || other.key == t.spec().Key {
			w.failf("%s overlaps %s", t.name(), other.Vertex.Name)
		}
	}
	if job.Undo {
		return
	}
	if t.spec().Role == Join || t.spec().Skip || t.holding {
		w.failf("%s must not run", t.name())
	}
	if t.spec().Role == Work {
		w.checkCauses(job, t)
	}
	for _, ancestor := range t.ancestors() {
		w.checkSettled(ancestor, t)
	}
	for _, other := range w.things {
		if other.stage() > t.stage() && (other.atWork() || other.holding) {
			w.failf("%s starts before %s is done", t.name(), other.name())
		}
	}
}

func (w *world) checkCauses(job Job, t *thing) {
	refreshed := job.Causes&Refresh != 0
	if !t.asked && !t.excused && !t.failed && !refreshed {
		w.failf("%s runs for no reason", t.name())
	}
	if !w.upset && !t.spec().Placeholder && refreshed != (len(t.owed) > 0) {
		w.failf("%s is owed %d refreshes, but its causes are %s", t.name(), len(t.owed), flags(job.Causes, causeNames))
	}
}

func (w *world) checkSettled(ancestor, t *thing) {
	if ancestor.atWork() || ancestor.holding {
		w.failf("%s starts while %s is at work", t.name(), ancestor.name())
	}
	// Only a gate may pass a failure, and with it those whom that blocks.
	if t.spec().Role != Gate && !ancestor.spec().Skip && (ancestor.asked || ancestor.failed) {
		w.failf("%s starts before %s has converged", t.name(), ancestor.name())
	}
}

func (w *world) checkPermit(job *modelJob) {
	t := job.thing
	if job.Undo {
		return
	}
	for _, slot := range t.spec().Slots {
		holders := 0
		for _, other := range w.jobs {
			if other.permitted && !other.Undo && slices.Contains(other.Vertex.Spec.Slots, slot) {
				holders++
			}
		}
		if holders > slot.Limit {
			w.failf("%s has %d holders", slot.Semaphore, holders)
		}
	}
	if w.now.Before(t.changedAt.Add(t.spec().MinInterval)) {
		w.failf("%s changes too soon", t.name())
	}
	if gate := w.gateOf(t); gate != nil && gate.job != nil {
		w.failf("%s changes while it is verified", t.name())
	}
}

func (w *world) noteChange(t *thing) {
	if w.gateOf(t) != nil {
		t.unverified = true
	} else {
		w.owe(t)
	}
}

func (w *world) noteFinish(job *modelJob, result Result) {
	t := job.thing
	switch {
	case job.Undo:
		t.unverified = t.unverified && !result.Changed
		maps.Copy(t.owed, t.pledged)
		clear(t.pledged)
		if result.Changed && w.gateOf(t) == nil {
			w.forgive(func(_, source *thing) bool { return source == t })
		}
	case result.Outcome == Converged && job.Causes&Refresh != 0 && !job.Vertex.Spec.Placeholder:
		for source, step := range t.owed {
			if step < job.began {
				delete(t.owed, source)
				if t.unverified {
					t.pledged[source] = step
				}
			}
		}
	}
	if t.job != job {
		return
	}
	t.job, t.holding = nil, result.Publishes
	switch {
	case t.spec().Role == Gate:
	case result.Outcome == Deferred:
		t.excused = true
	case result.Outcome == Waiting:
		t.excused, t.failed = true, false
	default:
		t.failed = result.Outcome == Failed
	}
	if result.Changed && !job.Undo {
		t.changedAt = w.now
	}
}

func (w *world) forgive(moot func(listener, source *thing) bool) {
	for _, t := range w.things {
		for _, debts := range []map[*thing]int{t.owed, t.pledged} {
			maps.DeleteFunc(debts, func(source *thing, _ int) bool { return moot(t, source) })
		}
	}
}

// checkConverged holds once every job has been let succeed.
func (w *world) checkConverged() {
	if !w.Idle() || w.Summary() != (Summary{}) {
		w.failf("the work has not run out: %+v", w.Summary())
	}
	for _, t := range w.things {
		switch pending := w.saved[t.name()]; {
		case t.spec().Skip && len(t.owed) > 0 && pending&RefreshDue == 0:
			w.failf("the refresh of %s is not saved", t.name())
		case t.spec().Skip:
		case len(t.owed) > 0:
			w.failf("%s has lost a refresh", t.name())
		case t.asked, t.failed, t.unverified, pending != 0:
			w.failf("%s is not done: %+v, debt %s", t.name(), *t, flags(pending, debtNames))
		}
	}
	for name, sem := range w.semaphores {
		if sem.held != 0 {
			w.failf("%s is still held", name)
		}
	}
}
