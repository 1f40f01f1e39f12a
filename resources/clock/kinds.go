// Package clock has the kinds that follow the time of day.
package clock

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
)

var (
	//go:embed timer.md
	timerDoc string
	//go:embed data_clock.md
	readingDoc string
)

// Kinds returns timer and data "clock", which share one clock.
func Kinds() []*resource.Kind {
	shared := &clock{source: time.Now}
	return []*resource.Kind{
		{Name: "timer", Doc: timerDoc, New: func() resource.Resource { return &timer{clock: shared} }},
		{Name: "clock", Doc: readingDoc, Outputs: outputs{}, Data: true, New: func() resource.Resource { return &reading{clock: shared} }},
	}
}

// watch gives a resource an alarm, which each of its checks sets with wakeAt.
func (c *clock) watch(w resource.Watch) {
	w.Subscribe(func(poll func()) (cancel func()) {
		a := c.newAlarm(poll)
		w.Keep(a)
		return a.cancel
	})
}

func wakeAt(run resource.Run, due time.Time) {
	if a, watched := resource.Kept[alarm](run); watched && !due.IsZero() {
		a.set(due)
	}
}
