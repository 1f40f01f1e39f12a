package event

import (
	"sync"
	"time"
	"unsafe"
)

// Queue hands events to a consumer that may be slow, and drops those that come while it holds
// more than Limit bytes. It never blocks.
type Queue struct {
	Limit int

	mu      sync.Mutex
	events  []*Event
	size    int
	dropped int
	// summary is the newest one past the limit. Scripts wait for it, so it is kept.
	summary *Event
}

// Push adds an event.
func (q *Queue) Push(e *Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.size < q.Limit:
		q.events = append(q.events, e)
		q.size += e.size()
	case e.Type == Converged:
		if q.summary != nil {
			q.dropped++
		}
		q.summary = e
	default:
		q.dropped++
	}
}

// Take empties the queue. In the place of dropped events stands a warning with the given text.
func (q *Queue) Take(warning func(dropped int) string) []*Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.events
	if q.dropped > 0 {
		events = append(events, &Event{Time: time.Now(), Type: Warning, Message: warning(q.dropped)})
	}
	if q.summary != nil {
		events = append(events, q.summary)
	}
	q.events, q.size, q.dropped, q.summary = nil, 0, 0, nil
	return events
}

// size estimates the memory that an event keeps alive.
func (e *Event) size() int {
	size := int(unsafe.Sizeof(*e)) + len(e.Address) + len(e.Message)
	for _, c := range e.Changes {
		size += int(unsafe.Sizeof(c)) + len(c.Item) + len(c.Before) + len(c.After)
	}
	for _, note := range e.Notes {
		size += len(note)
	}
	for _, d := range e.Diagnostics {
		size += int(unsafe.Sizeof(d)) + len(d.Detail) + len(d.Excerpt)
	}
	for _, o := range e.Overwritten {
		size += len(o.Content)
	}
	return size
}
