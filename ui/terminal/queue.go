package terminal

import (
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/tend/tend/engine/event"
)

// queue hands events to the one goroutine that writes them.
type queue struct {
	limit int // bytes
	ready chan struct{}

	mu      sync.Mutex
	events  []*event.Event
	size    int
	dropped int
	// summary is the newest one past the limit. Scripts wait for it, so it is kept.
	summary *event.Event
	closed  bool
}

func newQueue(mode Mode) *queue {
	q := &queue{limit: math.MaxInt, ready: make(chan struct{}, 1)}
	if mode == Run {
		q.limit = agentBacklog
	}
	return q
}

func (q *queue) push(e *event.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
	case q.size < q.limit:
		q.events = append(q.events, e)
		q.size += sizeOf(e)
	case e.Type == event.Converged:
		if q.summary != nil {
			q.dropped++
		}
		q.summary = e
	default:
		q.dropped++
	}
	q.wake()
}

// take returns all that is queued, and whether more may come.
func (q *queue) take() (events []*event.Event, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	events = q.events
	if q.dropped > 0 {
		message := fmt.Sprintf("dropped %s, because the output was not being read", plural(q.dropped, "event"))
		events = append(events, &event.Event{Type: event.Warning, Message: message})
	}
	if q.summary != nil {
		events = append(events, q.summary)
	}
	q.events, q.size, q.dropped, q.summary = nil, 0, 0, nil
	return events, !q.closed
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wake()
}

func (q *queue) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// sizeOf estimates the memory that an event keeps alive.
func sizeOf(event *event.Event) int {
	size := int(unsafe.Sizeof(*event)) + len(event.Address) + len(event.Message)
	for _, c := range event.Changes {
		size += int(unsafe.Sizeof(c)) + len(c.Item) + len(c.Before) + len(c.After)
	}
	for _, note := range event.Notes {
		size += len(note)
	}
	for _, d := range event.Diagnostics {
		size += int(unsafe.Sizeof(d)) + len(d.Detail) + len(d.Excerpt)
	}
	return size
}
