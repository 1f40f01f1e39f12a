package clock

import (
	"context"
	"time"

	"github.com/tend/tend/engine/resource"
)

// longestStepBack is how far the clock may be set back, as in cron, without
// moments that have passed coming again. Beyond it the clock was simply wrong.
const longestStepBack = 3 * time.Hour

type timer struct {
	Interval *time.Duration `tend:"interval" doc:"The time between two ticks, counted from when tend first saw the timer."`
	Cron     string         `tend:"cron" doc:"When to tick: five fields as in a crontab, or @hourly, @daily, @weekly, @monthly or @yearly."`
	TimeZone string         `tend:"time_zone" doc:"The zone of cron, such as Europe/Berlin. The default is the host's."`

	clock *clock
}

// memo is what the state holds of a timer.
type memo struct {
	// Last is the last tick, or when the timer was started.
	Last     time.Time `json:"last"`
	Cron     string    `json:"cron,omitempty"`
	TimeZone string    `json:"time_zone,omitempty"`
}

func (t *timer) Validate() error { return validateSchedule(t.Interval, t.Cron, t.TimeZone) }

func (t *timer) Watch(w resource.Watch) { t.clock.watch(w) }

func (t *timer) CheckApply(_ context.Context, run resource.Run) error {
	next, err := t.schedule()
	if err != nil {
		return err
	}
	now := t.clock.now()
	last, err := t.lastTick(run, now)
	if err != nil {
		return err
	}
	due := next(last)
	if due.IsZero() || now.Before(due) {
		wakeAt(run, due)
		return nil
	}
	tick := now
	if t.Interval != nil && now.Sub(due) < *t.Interval/10 {
		tick = due // small delays must not add up
	}
	wakeAt(run, next(tick))
	return run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "tick", After: due.Format(time.RFC3339)}},
		Apply: func() error { return run.State().Remember(t.memo(tick)) },
	})
}

func (t *timer) schedule() (next func(after time.Time) time.Time, err error) {
	if t.Interval != nil {
		return func(after time.Time) time.Time { return after.Add(*t.Interval) }, nil
	}
	c, err := newCalendar(t.Cron, t.TimeZone)
	return c.next, err
}

// lastTick starts the timer now unless its past is known and still applies. A
// start is no change, for that would refresh the listeners.
func (t *timer) lastTick(run resource.Run, now time.Time) (time.Time, error) {
	var past memo
	known, err := run.State().Recall(&past)
	if err != nil {
		return now, err
	}
	ahead := past.Last.Sub(now)
	setBack := ahead > longestStepBack || ahead > 0 && t.Interval != nil
	if known && !setBack && past.Cron == t.Cron && past.TimeZone == t.TimeZone {
		return past.Last, nil
	}
	return now, resource.RememberNow(run, t.memo(now))
}

func (t *timer) memo(last time.Time) memo {
	return memo{Last: last.UTC(), Cron: t.Cron, TimeZone: t.TimeZone}
}
