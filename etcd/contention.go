package etcd

import (
	"math/rand/v2"
	"sync"
	"time"
)

// maxSlotBackoff makes a host that waits for a slot cost about as much as its heartbeats.
const maxSlotBackoff = DefaultLeaseTTL / renewalsPerTTL

// contention spares the store a race of all waiting hosts for each slot that is freed.
// A host that has lost one backs off, and ignores the slots, for a share of the time that it
// has waited so far. So the longer the line, the fewer of it race.
type contention struct {
	mu    sync.Mutex
	waits map[string]slotWait // by semaphore
}

type slotWait struct {
	since, resumes time.Time
	full           *FullError
}

// refused notes that a semaphore is full, and whether this host has just lost a race for it.
func (c *contention) refused(full *FullError, raced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wait, known := c.waits[full.Semaphore]
	wait.full = full
	if !known {
		wait.since = time.Now()
	}
	if raced {
		wait.resumes = time.Now().Add(rand.N(1 + min(time.Since(wait.since)/2, maxSlotBackoff)))
	}
	if c.waits == nil {
		c.waits = map[string]slotWait{}
	}
	c.waits[full.Semaphore] = wait
}

func (c *contention) granted(slots []Slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, slot := range slots {
		delete(c.waits, slot.Semaphore)
	}
}

// backingOff returns the last refusal while that is so, and tells the reader when it is over.
func (c *contention) backingOff(reader Reader, wanted []Slot) error {
	for _, slot := range wanted {
		c.mu.Lock()
		wait := c.waits[slot.Semaphore]
		c.mu.Unlock()
		if left := time.Until(wait.resumes); left > 0 {
			reader.Subscribe(func(changed func()) (cancel func()) {
				timer := time.AfterFunc(left, changed)
				return func() { timer.Stop() }
			})
			return wait.full
		}
	}
	return nil
}
