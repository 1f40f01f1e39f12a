package agent

import (
	"sync"
	"time"
)

const (
	// quietTime lets an editor finish the few system calls of a save.
	quietTime = 20 * time.Millisecond
	// longestWait keeps a busy directory from putting a reload off for ever.
	longestWait = 500 * time.Millisecond
)

// debouncer turns a burst of pokes into one signal. It costs nothing at rest.
type debouncer struct {
	due chan struct{}

	mu    sync.Mutex
	timer *time.Timer // nil between bursts
	began time.Time
}

func newDebouncer() *debouncer { return &debouncer{due: make(chan struct{}, 1)} }

func (d *debouncer) poke() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer == nil {
		d.timer, d.began = time.AfterFunc(quietTime, d.fire), time.Now()
	} else if time.Since(d.began) < longestWait {
		d.timer.Reset(quietTime)
	}
}

func (d *debouncer) fire() {
	d.mu.Lock()
	d.timer = nil
	d.mu.Unlock()
	select {
	case d.due <- struct{}{}:
	default:
	}
}
