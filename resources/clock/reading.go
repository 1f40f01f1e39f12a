package clock

import (
	"context"
	"errors"
	"time"

	"github.com/tend/tend/engine/resource"
)

// reading is data "clock".
type reading struct {
	Interval *time.Duration `tend:"interval" doc:"How often time and unix move on. Intervals are counted from the start of 1970 in UTC."`
	Cron     string         `tend:"cron" doc:"When a window opens: five fields as in a crontab, or @hourly, @daily, @weekly, @monthly or @yearly."`
	Duration time.Duration  `tend:"duration" doc:"How long a window stays open. It is required with cron."`
	TimeZone string         `tend:"time_zone" doc:"The zone of cron, such as Europe/Berlin. The default is the host's."`

	clock *clock
}

type outputs struct {
	Time   *string `tend:"time" doc:"With interval: when the present one began, in RFC 3339 and UTC."`
	Unix   *int64  `tend:"unix" doc:"With interval: the same in seconds since 1970."`
	Active *bool   `tend:"active" doc:"With cron: whether a window is open."`
	Start  *string `tend:"start" doc:"With cron: when the open window began, or else when the next will, in RFC 3339. Of windows that overlap it is the oldest."`
	End    *string `tend:"end" doc:"With cron: when that window closes."`
	Next   *string `tend:"next" doc:"With cron: the next time that a window opens."`
}

func (r *reading) Validate() error {
	err := validateSchedule(r.Interval, r.Cron, r.TimeZone)
	switch {
	case r.Interval != nil && r.Cron == "" && r.Duration != 0:
		return errors.Join(err, resource.Invalid("duration", "it goes with cron, not with interval"))
	case r.Interval == nil && r.Cron != "" && r.Duration == 0:
		return errors.Join(err, resource.Invalid("cron", `it needs a duration, such as "2h", for which each window stays open`))
	}
	return err
}

func (r *reading) Watch(w resource.Watch) { r.clock.watch(w) }

func (r *reading) CheckApply(_ context.Context, run resource.Run) error {
	shown, until, err := r.at(r.clock.now())
	if err != nil {
		return err
	}
	run.Output(shown)
	wakeAt(run, until)
	return nil
}

// at returns the outputs at a time, and how long they hold.
func (r *reading) at(now time.Time) (shown outputs, until time.Time, err error) {
	if r.Interval != nil {
		began := now.Add(-time.Duration(now.UnixNano()) % *r.Interval).UTC()
		return outputs{Time: stamp(began), Unix: new(began.Unix())}, began.Add(*r.Interval), nil
	}
	c, err := newCalendar(r.Cron, r.TimeZone)
	if err != nil {
		return outputs{}, now, err
	}
	start, next := c.next(now.Add(-r.Duration)), c.next(now)
	if next.IsZero() {
		return outputs{}, now, errors.New("no window opens in the next five years")
	}
	end := start.Add(r.Duration)
	until = next
	if end.Before(next) {
		until = end
	}
	return outputs{Active: new(!start.After(now)), Start: stamp(start), End: stamp(end), Next: stamp(next)}, until, nil
}

func stamp(t time.Time) *string { return new(t.Format(time.RFC3339Nano)) }
