package sched

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 250, "how many random histories to try")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first of them")
)

func TestRandomHistories(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		newWorld(t, seed).live()
	}
}

func TestSameSeedSameTranscript(t *testing.T) {
	for seed := range uint64(20) {
		if !slices.Equal(newWorld(t, seed).live(), newWorld(t, seed).live()) {
			t.Fatalf("seed %d gave two transcripts", seed)
		}
	}
}

// world sends a scheduler random events, and holds its answers against the model.
type world struct {
	*rig
	t      *testing.T
	seed   uint64
	random *rand.Rand
	things []*thing // parents first
	jobs   []*modelJob
	step   int
	names  int
	// upset says that there was a crash or a swap, so a refresh may come twice.
	upset bool
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{rig: newRig(seed%2 == 0), t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
	w.build()
	return w
}

func (w *world) failf(format string, args ...any) {
	w.t.Fatalf("%s\n-seed=%d: %s", strings.Join(w.log, "\n"), w.seed, fmt.Sprintf(format, args...))
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *world, from ...T) T { return from[w.random.IntN(len(from))] }

// live returns the transcript.
func (w *world) live() []string {
	events := slices.Concat(
		slices.Repeat([]func(){w.startAny, w.advanceAny}, 8),
		[]func(){w.dirtyAny, w.dirtyAny, w.publishAny, w.tick},
	)
	if w.seed%3 != 0 {
		events = append(events, w.upsetAny)
	}
	w.do(w.rewire)
	for range 20 + w.random.IntN(200) {
		w.do(pick(w, events...))
	}
	w.recover()
	w.checkConverged()
	return w.log
}

func (w *world) do(event func()) {
	w.step++
	event()
	for _, command := range w.obey() {
		if command.Op == Verified {
			w.owe(w.thingOf(command.Vertex))
		}
	}
	if err := recount(w.Scheduler); err != nil {
		w.failf("%v", err)
	}
}

// recover lets every job succeed until the work runs out.
func (w *world) recover() {
	w.logf("> recover")
	for _, t := range slices.Clone(w.things) {
		if t.spec().Placeholder {
			w.do(func() { w.resolve(t) })
		}
	}
	for range 2000 {
		w.do(w.publishAny)
		failed := slices.IndexFunc(w.things, func(t *thing) bool { return t.failed })
		switch {
		case len(w.jobs) > 0:
			w.do(func() { w.advance(pick(w, w.jobs...), true) })
		case w.startSome():
		case w.Idle() && failed < 0 && w.Summary().Blocked == 0:
			return
		case w.Idle() && failed >= 0 && !w.persistent && w.nextTimer() == nil: // a single run does give up
			w.do(func() { w.dirty(w.things[failed], Recheck) })
		case w.nextTimer() == nil:
			w.failf("nothing runs and nothing is awaited")
		default:
			w.do(w.tick)
		}
	}
	w.failf("the work does not run out")
}

func (w *world) startSome() bool {
	for lane := range Lanes {
		w.do(func() { w.startIn(lane, true) })
	}
	return len(w.jobs) > 0
}

func (w *world) startAny() { w.startIn(pick(w, Quick, Quick, Slow), !w.oneIn(5)) }

func (w *world) startIn(lane Lane, bulk bool) {
	job, ok := w.start(lane, bulk)
	if !ok {
		return
	}
	t := w.thingOf(job.Vertex)
	w.checkStart(job, t)
	t.job = &modelJob{Job: job, thing: t, key: t.spec().Key, began: w.step}
	w.jobs = append(w.jobs, t.job)
	if !job.Undo {
		t.asked, t.excused = false, false
	}
}

func (w *world) advanceAny() {
	if len(w.jobs) > 0 {
		w.advance(pick(w, w.jobs...), false)
	}
}

// advance takes a job one step on: to its change, or to its end.
func (w *world) advance(job *modelJob, succeed bool) {
	spec := job.Vertex.Spec
	if !job.permitted && spec.Role == Work && !spec.Placeholder && (job.Undo || w.oneIn(2)) {
		w.permit(job)
		return
	}
	result := Result{Outcome: Converged, Changed: job.changed, Touched: job.permitted}
	switch {
	case job.Undo, !succeed && w.oneIn(5), !succeed && spec.Role == Gate && w.oneIn(3):
		result.Outcome = Failed
	case !succeed && !job.permitted && w.oneIn(20):
		result.Outcome = Deferred
	case !succeed && spec.Role == Work && !job.changed && w.oneIn(8):
		result = Result{Outcome: Waiting, Stalled: w.oneIn(2), Until: w.now.Add(time.Second)}
	case spec.Role == Work && !job.permitted && len(job.thing.owed) == 0 && job.Causes&Refresh == 0 && !job.Unnotified && w.oneIn(10):
		result.Outcome = pick(w, Withheld, Stale)
	case spec.Role == Work:
		result.Publishes = w.oneIn(8)
	}
	w.finish(job, result)
}

func (w *world) permit(job *modelJob) {
	job.permitted = w.Permit(job.Job, w.now)
	w.logf("> permit %s: %t", job.Vertex.Name, job.permitted)
	if !job.permitted {
		w.finish(job, Result{Outcome: Deferred})
		return
	}
	w.checkPermit(job)
	job.changed = !w.oneIn(10)
	if job.changed && !job.Undo {
		w.noteChange(job.thing)
	} else if !job.Undo && w.oneIn(2) {
		w.finish(job, Result{Outcome: Failed, Touched: true})
	}
}

func (w *world) finish(job *modelJob, result Result) {
	w.logf("> finish %s %s %+v", outcomeNames[result.Outcome], job.Vertex.Name, result)
	w.jobs = slices.DeleteFunc(w.jobs, func(other *modelJob) bool { return other == job })
	w.Finish(job.Job, result, w.now)
	w.noteFinish(job, result)
}

func (w *world) dirtyAny() {
	if t := pick(w, w.things...); t.spec().Role == Work {
		w.dirty(t, pick(w, Drift, Drift, Edit, Recheck, Poll, Input))
	}
}

func (w *world) dirty(t *thing, cause Cause) {
	w.logf("> dirty %s %s", flags(cause, causeNames), t.name())
	t.asked, t.excused = t.asked || cause != Poll, true
	w.Dirty(t.vertex, cause, w.now)
}

func (w *world) publishAny() {
	for _, t := range w.things {
		if t.holding {
			w.logf("> published %s", t.name())
			t.holding = false
			w.Published(t.vertex)
		}
	}
}

func (w *world) tick() {
	v := w.nextTimer()
	if v == nil {
		w.now = w.now.Add(time.Second)
		return
	}
	w.logf("> tick %s", v.Name)
	for _, t := range w.things {
		t.excused = t.excused || t.vertex == v
	}
	w.fire(v)
}
