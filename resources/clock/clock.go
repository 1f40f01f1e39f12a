package clock

import (
	"container/heap"
	"sync"
	"time"
)

// longestSleep bounds how late an alarm rings after a suspend or after the clock
// was set, neither of which a timer notices.
const longestSleep = 10 * time.Second

// clock rings alarms by the wall clock, with one timer for all of them.
type clock struct {
	source func() time.Time

	mu      sync.Mutex
	pending alarms
	timer   *time.Timer
	// latest is the time of the last look, by which the next sees a step back.
	latest time.Time
}

// now has no monotonic reading, so that it compares as the wall clock does.
func (c *clock) now() time.Time { return c.source().Round(0) }

// An alarm rings once each time that it is set: when it is due, or earlier if the
// clock is set back.
type alarm struct {
	clock *clock
	ring  func()
	due   time.Time
	index int // in pending, or else unset
}

const unset = -1

func (c *clock) newAlarm(ring func()) *alarm { return &alarm{clock: c, ring: ring, index: unset} }

func (a *alarm) set(due time.Time) {
	a.clock.update(func(pending *alarms) {
		pending.drop(a)
		a.due = due
		heap.Push(pending, a)
	})
}

func (a *alarm) cancel() { a.clock.update(func(pending *alarms) { pending.drop(a) }) }

// update makes a change to the alarms, and has the timer follow it.
func (c *clock) update(change func(*alarms)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.pending)
	if c.timer != nil {
		c.timer.Stop()
	}
	if len(c.pending) == 0 {
		c.latest = time.Time{}
		return
	}
	now, sleep := c.now(), time.Duration(0)
	if !now.Before(c.latest) {
		c.latest, sleep = now, min(c.pending[0].due.Sub(now), longestSleep)
	}
	c.timer = time.AfterFunc(sleep, c.wake)
}

func (c *clock) wake() {
	var ringing []*alarm
	c.update(func(pending *alarms) {
		now := c.now()
		setBack := now.Before(c.latest)
		for len(*pending) > 0 && (setBack || !now.Before((*pending)[0].due)) {
			ringing = append(ringing, heap.Pop(pending).(*alarm))
		}
	})
	for _, a := range ringing {
		a.ring()
	}
}

// alarms is a heap with the next one on top.
type alarms []*alarm

func (h *alarms) drop(a *alarm) {
	if a.index != unset {
		heap.Remove(h, a.index)
	}
}

func (h alarms) Len() int           { return len(h) }
func (h alarms) Less(i, j int) bool { return h[i].due.Before(h[j].due) }

func (h alarms) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *alarms) Push(x any) {
	a := x.(*alarm)
	a.index, *h = len(*h), append(*h, a)
}

func (h *alarms) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	a.index, (*h)[last], *h = unset, nil, (*h)[:last]
	return a
}
