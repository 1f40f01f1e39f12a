// Package debounce waits for a burst of changes to end.
package debounce

import (
	"sync"
	"time"

	"github.com/tend/tend/internal/wait"
)

const (
	// quietTime lets an editor finish the few system calls of a save.
	quietTime = 20 * time.Millisecond
	// longestWait keeps a busy directory from putting a reload off for ever.
	longestWait = 500 * time.Millisecond
)

// Debouncer turns a burst of triggers into one signal. It costs nothing at rest.
type Debouncer struct {
	Due chan struct{}

	mu    sync.Mutex
	timer *time.Timer // nil between bursts
	began time.Time
}

// New returns one at rest.
func New() *Debouncer { return &Debouncer{Due: make(chan struct{}, 1)} }

// Trigger has Due signal once the burst is over.
func (d *Debouncer) Trigger() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer == nil {
		d.timer, d.began = time.AfterFunc(quietTime, d.fire), time.Now()
	} else if time.Since(d.began) < longestWait {
		d.timer.Reset(quietTime)
	}
}

func (d *Debouncer) fire() {
	d.mu.Lock()
	d.timer = nil
	d.mu.Unlock()
	wait.Signal(d.Due)
}
