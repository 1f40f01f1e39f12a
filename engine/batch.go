package engine

import (
	"fmt"
	"sync"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// maxLinger bounds how long a batch waits for other work to add to it.
const maxLinger = 500 * time.Millisecond

// Batch lets many resources share one costly operation, such as a disk sync or
// a package transaction. Only Commit needs to be set.
type Batch[T any] struct {
	// Commit handles items together, and returns nil or an error for each. Urgent
	// items come in batches of their own, which may overlap the others: they are
	// repairs, and should wait for nothing else.
	Commit func(items []T, urgent bool) []error

	mu     sync.Mutex
	queues [2]batchQueue[T]
}

type batchQueue[T any] struct {
	next     *batchRound[T]
	draining bool
}

type batchRound[T any] struct {
	items  []T
	errors []error
	done   chan struct{}
}

// Do adds an item to the next batch and returns its result. A quick run holds no
// worker while it waits, so a batch is not limited by the parallelism.
func (b *Batch[T]) Do(run *Run, item T) error {
	urgent := run.isRepair() || run.lane == sched.Slow
	round, index := b.add(run.program.engine, item, urgent)
	if run.lane == sched.Slow {
		<-round.done
	} else {
		run.withoutWorker(sched.Quick, func() { <-round.done })
	}
	if round.errors == nil {
		return nil
	}
	return round.errors[index]
}

func (b *Batch[T]) add(e *Engine, item T, urgent bool) (*batchRound[T], int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue := &b.queues[0]
	if urgent {
		queue = &b.queues[1]
	}
	if queue.next == nil {
		queue.next = &batchRound[T]{done: make(chan struct{})}
	}
	queue.next.items = append(queue.next.items, item)
	if !queue.draining {
		queue.draining = true
		go b.drain(e, queue, urgent)
	}
	return queue.next, len(queue.next.items) - 1
}

func (b *Batch[T]) drain(e *Engine, queue *batchQueue[T], urgent bool) {
	for more := true; more; {
		if !urgent {
			e.linger()
		}
		b.mu.Lock()
		round := queue.next
		queue.next = nil
		b.mu.Unlock()

		b.commit(round, urgent)

		b.mu.Lock()
		more = queue.next != nil
		queue.draining = more
		b.mu.Unlock()
	}
}

func (b *Batch[T]) commit(round *batchRound[T], urgent bool) {
	defer close(round.done)
	defer func() {
		if problem := recover(); problem != nil {
			round.errors = sameError(len(round.items), fmt.Errorf("panic: %v", problem))
		}
	}()
	round.errors = b.Commit(round.items, urgent)
}

// linger waits until the quick work that could add to a batch has done so.
func (e *Engine) linger() {
	e.mu.Lock()
	lull := e.pool.nextLull()
	e.unlock()
	timeout := time.NewTimer(maxLinger)
	defer timeout.Stop()
	select {
	case <-lull:
	case <-timeout.C:
	}
}

func sameError(n int, err error) []error {
	if err == nil {
		return nil
	}
	errs := make([]error, n)
	for i := range errs {
		errs[i] = err
	}
	return errs
}
