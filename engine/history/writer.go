package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/tend/tend/engine/event"
)

const (
	// writeDelay lets a repair and what it refreshes finish first, and many share a write.
	writeDelay = 250 * time.Millisecond
	// maxQueued bounds the memory that a stuck disk can cost.
	maxQueued = 64 << 20
	// flapGap is the least time between two entries of a resource that flaps.
	flapGap = time.Minute
)

// Writer adds events to a history. While there are none it has no goroutine, timer or
// open file.
type Writer struct {
	dir   Dir
	limit int64
	warn  func(string)

	queue event.Queue

	mu    sync.Mutex
	timer *time.Timer
	flaps map[string]time.Time

	writing sync.Mutex
	lastID  int64
	trouble string
}

// NewWriter keeps about limit bytes: half for entries, and half for what they overwrote,
// so that a large update pushes no hand edit out.
func NewWriter(dir Dir, limit int64, warn func(string)) *Writer {
	return &Writer{dir: dir, limit: limit, warn: warn, queue: event.Queue{Limit: maxQueued}, flaps: map[string]time.Time{}}
}

// Add queues an event, if it is one to keep. It does not block.
func (w *Writer) Add(e event.Event) {
	switch e.Type {
	case event.Changed, event.Reverted, event.Failed, event.Retrying, event.Planned:
		w.add(e)
	}
}

func (w *Writer) add(e event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e.Flapping && e.Type == event.Changed {
		if e.Time.Sub(w.flaps[e.Address]) < flapGap {
			return
		}
		maps.DeleteFunc(w.flaps, func(_ string, last time.Time) bool { return e.Time.Sub(last) >= flapGap })
		w.flaps[e.Address] = e.Time
		e.Notes = append([]string{"it is flapping, so only one repair a minute is listed"}, e.Notes...)
	}
	w.queue.Push(&e)
	if w.timer == nil {
		w.timer = time.AfterFunc(writeDelay, w.Flush)
	}
}

// Flush writes what is queued. After the last event it is all that closing takes.
func (w *Writer) Flush() {
	w.writing.Lock()
	defer w.writing.Unlock()
	events := w.take()
	if events == nil {
		return
	}
	var entries, edits, contents bytes.Buffer
	entryLines, contentLines := json.NewEncoder(&entries), json.NewEncoder(&contents)
	for _, e := range events {
		w.lastID = max(w.lastID+1, e.Time.UnixMicro())
		entry := newEntry(w.lastID, e)
		start := entries.Len()
		_ = entryLines.Encode(&entry)
		if e.Overwritten != nil { // plain fields, to memory
			edits.Write(entries.Bytes()[start:])
		}
		for _, o := range e.Overwritten {
			if o.Lost == "" {
				_ = contentLines.Encode(content{entry.ID, o.Item, o.Content})
			}
		}
	}
	err := errors.Join(
		w.dir.contents().append(contents.Bytes(), w.limit/8*3),
		w.dir.edits().append(edits.Bytes(), w.limit/8),
		w.dir.entries().append(entries.Bytes(), w.limit/2),
	)
	if err == nil {
		w.trouble = ""
	} else if err.Error() != w.trouble {
		w.trouble = err.Error()
		w.warn("the history cannot be written: " + w.trouble)
	}
}

func (w *Writer) take() []*event.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	w.timer = nil
	return w.queue.Take(func(dropped int) string {
		return fmt.Sprintf("%d events are missing here, as they came faster than they could be written", dropped)
	})
}
