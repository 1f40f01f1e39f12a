package clock

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/schema"
)

// world is a host in a synctest bubble, whose time starts with the year 2000 and
// whose wall clock can be set.
type world struct {
	*testing.T
	clock *clock
	skew  atomic.Int64
	state string

	mu      sync.Mutex
	changes []string // the time of day of each
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, state: t.TempDir()}
		w.clock = &clock{source: func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) }}
		test(w)
	})
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// start runs an agent with one timer.
func (w *world) start(resource timer) (stop func()) {
	resource.clock = w.clock
	state, err := journal.Open(w.state)
	w.must(err)
	e := engine.New(engine.Options{Watch: true})
	program, err := e.Open(engine.ProgramOptions{Journal: state, Emit: w.note})
	w.must(err)
	lifecycle := &spec.Lifecycle{}
	schema.Of(lifecycle).SetDefaults(lifecycle)
	w.must(program.Load(spec.Graph{Vertices: []*spec.Vertex{{Address: "timer.t", Kind: Kinds()[0], Resource: &resource, Lifecycle: lifecycle}}}, nil))
	synctest.Wait()
	return func() {
		w.must(program.Close(w.Context()))
		e.Close()
		w.must(state.Close())
		if len(w.clock.pending) > 0 {
			w.Error("an alarm outlived its resource")
		}
	}
}

func (w *world) note(e event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e.Type {
	case event.Changed:
		w.changes = append(w.changes, w.clock.now().UTC().Format(time.TimeOnly))
	case event.Failed, event.Warning:
		w.Errorf("%s: %s", e.Type, e.Message)
	}
}

// expect compares the ticks since the last call.
func (w *world) expect(want ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.changes, want) {
		w.Errorf("it ticked at %v, want %v", w.changes, want)
	}
	w.changes = nil
}

func TestAlarmsRingInOrderUnlessCancelled(t *testing.T) {
	inWorld(t, func(w *world) {
		alarms := make([]*alarm, 4)
		for i, seconds := range []time.Duration{30, 5, 20, 1} {
			alarms[i] = w.clock.newAlarm(func() { w.note(event.Event{Type: event.Changed}) })
			alarms[i].set(w.clock.now().Add(seconds * time.Second))
		}
		alarms[2].cancel()
		alarms[3].set(w.clock.now().Add(45 * time.Second))
		w.pass(time.Hour)
		w.expect("00:00:05", "00:00:30", "00:00:45")
	})
}

func TestTimerTicksAtItsInterval(t *testing.T) {
	inWorld(t, func(w *world) {
		w.pass(7 * time.Second)
		defer w.start(timer{Interval: new(time.Minute)})()
		w.expect()
		w.pass(3 * time.Minute)
		w.expect("00:01:07", "00:02:07", "00:03:07")
	})
}

func TestFastTimerIsNotTakenForFlapping(t *testing.T) {
	inWorld(t, func(w *world) {
		stop := w.start(timer{Interval: new(100 * time.Millisecond)})
		w.pass(4 * time.Second)
		stop()
		if len(w.changes) != 40 {
			w.Errorf("it ticked %d times, want 40", len(w.changes))
		}
	})
}

func TestMissedTicksMakeOne(t *testing.T) {
	for _, resource := range []timer{{Interval: new(time.Hour)}, {Cron: "@hourly", TimeZone: "UTC"}} {
		inWorld(t, func(w *world) {
			w.start(resource)()
			w.pass(59 * time.Minute)
			w.start(resource)()
			w.expect()
			w.pass(5 * time.Hour)
			w.start(resource)()
			w.start(resource)()
			w.expect("05:59:00")
		})
	}
}

func TestNewCronOwesNoTick(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(timer{Cron: "0 23 * * *", TimeZone: "UTC"})()
		w.pass(12 * time.Hour)
		w.start(timer{Cron: "0 4 * * *", TimeZone: "UTC"})()
		w.expect()
	})
}

func TestTimerTicksOnceSoonAfterASuspend(t *testing.T) {
	inWorld(t, func(w *world) {
		defer w.start(timer{Cron: "@hourly", TimeZone: "UTC"})()
		w.skew.Add(int64(8*time.Hour + 30*time.Minute))
		w.pass(30 * time.Minute)
		w.expect("08:30:10", "09:00:00")
	})
}

func TestTimerSurvivesAClockSetBack(t *testing.T) {
	inWorld(t, func(w *world) {
		defer w.start(timer{Cron: "@hourly", TimeZone: "UTC"})()
		w.pass(61 * time.Minute)
		w.expect("01:00:00")

		w.skew.Add(int64(-2 * time.Minute))
		w.pass(62 * time.Minute)
		w.expect("02:00:00")

		w.skew.Add(int64(-365 * 24 * time.Hour))
		w.pass(time.Hour)
		w.expect("03:00:00")
	})
}
