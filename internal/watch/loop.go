package watch

import (
	"time"

	"github.com/fsnotify/fsnotify"
)

// loop is the only goroutine that handles events and calls listeners.
func (w *Watcher) loop() {
	var (
		events <-chan fsnotify.Event
		tick   <-chan time.Time // nil unless something is polled
	)
	for {
		var react func()
		select {
		case <-w.done:
			return
		case <-w.wake:
			react = func() {}
		case event := <-events:
			react = func() { w.handle(event) }
		case <-w.kernel.overflowed:
			react = w.startOver
		case <-w.mountsChanged:
			react = w.followMounts
		case <-tick:
			react, tick = w.poll, nil
		}

		w.mu.Lock()
		if w.closed {
			w.mu.Unlock()
			return
		}
		react()
		w.settle()
		events = w.kernel.events()
		if !w.isPolling() {
			tick = nil
		} else if tick == nil {
			tick = time.After(w.options.PollInterval)
		}
		pending := w.outbox
		w.outbox = outbox{}
		w.mu.Unlock()

		pending.deliver(w.options.Warn)
	}
}

// An outbox holds what is to be told once the watcher's lock is released.
type outbox struct {
	warnings []string
	notices  []addressedNotice
}

type addressedNotice struct {
	to *Watch
	Notice
}

func (o *outbox) notify(h *Watch, notice Notice) {
	o.notices = append(o.notices, addressedNotice{h, notice})
}

func (o *outbox) empty() bool { return len(o.warnings) == 0 && len(o.notices) == 0 }

func (o *outbox) deliver(warn func(string)) {
	for _, message := range o.warnings {
		warn(message)
	}
	for _, notice := range o.notices {
		if !notice.to.closed.Load() {
			notice.to.listener.Notify(notice.Notice)
		}
	}
}
