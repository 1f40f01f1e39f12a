package resource

import (
	"fmt"
	"slices"
	"sync"
)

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
func (b *Batch[T]) Do(run Run, item T) error {
	var round *batchRound[T]
	var index int
	run.Worker().Join(func(urgent bool, linger func()) <-chan struct{} {
		round, index = b.add(item, urgent, linger)
		return round.done
	})
	if round.errors == nil {
		return nil
	}
	return round.errors[index]
}

func (b *Batch[T]) add(item T, urgent bool, linger func()) (*batchRound[T], int) {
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
		go b.drain(queue, urgent, linger)
	}
	return queue.next, len(queue.next.items) - 1
}

func (b *Batch[T]) drain(queue *batchQueue[T], urgent bool, linger func()) {
	for more := true; more; {
		if !urgent {
			linger()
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
			round.errors = slices.Repeat([]error{fmt.Errorf("panic: %v", problem)}, len(round.items))
		}
	}()
	round.errors = b.Commit(round.items, urgent)
}
