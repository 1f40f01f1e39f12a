package receiver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/wait"
)

const (
	// largestBatch bounds how many requests a repair waits behind.
	largestBatch = 500
	// linger spares a chain of reverts, which hold it in turns, a start for each.
	linger = 2 * time.Second
)

// queue feeds batches to one receiver, which it starts whenever it lacks one.
type queue struct {
	program, modulepath string
	process             *process // only serve touches it
	wake                chan struct{}
	close               func()

	mu        sync.Mutex
	waiting   []*call
	holds     int
	abandoned bool
}

func newQueue(program, modulepath string) *queue {
	q := &queue{program: program, modulepath: modulepath, wake: make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { q.serve(ctx) })
	q.close = func() {
		cancel()
		serving.Wait()
	}
	return q
}

func (q *queue) add(calls []*call, first bool) {
	q.update(func() {
		if first {
			q.waiting = slices.Concat(calls, q.waiting)
		} else {
			q.waiting = append(q.waiting, calls...)
		}
	})
}

func (q *queue) hold(more int) {
	q.update(func() {
		q.holds += more
		q.abandoned = q.holds == 0
	})
}

func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	wait.Signal(q.wake)
}

func (q *queue) take() (batch []*call, abandoned bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(c *call) bool { return !c.setTurn(false) })
	size := min(len(q.waiting), largestBatch)
	batch = slices.Clone(q.waiting[:size])
	q.waiting = slices.Delete(q.waiting, 0, size)
	return batch, q.abandoned
}

func (q *queue) serve(ctx context.Context) {
	defer q.stop()
	for ctx.Err() == nil {
		if batch, abandoned := q.take(); len(batch) > 0 {
			q.send(ctx, batch)
		} else {
			q.awaitWork(ctx, abandoned)
		}
	}
}

func (q *queue) awaitWork(ctx context.Context, abandoned bool) {
	var ended <-chan struct{}
	var unwanted <-chan time.Time
	if q.process != nil {
		ended = q.process.ended
		if abandoned {
			unwanted = time.After(linger)
		}
	}
	select {
	case <-ctx.Done():
	case <-q.wake:
	case <-ended:
		q.stop()
	case <-unwanted:
		q.stop()
	}
}

func (q *queue) send(ctx context.Context, batch []*call) {
	if q.process == nil {
		var err error
		q.process, err = start(ctx, q.program, q.modulepath)
		if err != nil {
			for _, c := range batch {
				c.finish(Result{}, resource.Untouched(fmt.Errorf("starting Puppet: %w", err)))
			}
			return
		}
		q.add(batch, true) // so that those that came meanwhile go with them
		return
	}
	if left, usable := exchange(q.process, batch); !usable {
		q.stop()
		q.add(left, true)
	}
}

func (q *queue) stop() {
	if q.process != nil {
		q.process.stop()
		q.process = nil
	}
}
