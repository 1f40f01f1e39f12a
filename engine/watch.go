package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/internal/watch"
)

// Watch collects what a resource watches. Paths are absolute and need not exist.
// A watch only says "look again", so a spurious event does no harm.
type Watch struct {
	watcher *watch.Watcher
	fire    func(sched.Cause)
	node    *node
	dir     string
	paths   []*watch.Watch
	tasks   *watchTasks
	extras  *watchExtras
}

type watchTasks struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// Entry watches a name in its directory, without following a final link.
func (w *Watch) Entry(path string) { w.add(path, watch.Entry) }

// Target watches a path and every link on the way to what it names.
func (w *Watch) Target(path string) { w.add(path, watch.Target) }

// Children watches a directory, as Target does, and its entries.
func (w *Watch) Children(path string) { w.add(path, watch.Children) }

// Tree watches a directory, as Target does, and everything below it.
func (w *Watch) Tree(path string) { w.add(path, watch.Tree) }

func (w *Watch) add(path string, scope watch.Scope) {
	w.paths = append(w.paths, w.watcher.Add(path, scope, (*watchListener)(w)))
}

type watchListener Watch

func (l *watchListener) Notify(notice watch.Notice) {
	if notice.Poll {
		l.fire(sched.Poll)
	} else {
		l.fire(sched.Drift)
	}
}

// Go runs a source of events, such as a command, until its context ends. If it
// returns before that, it is reported and started again, with backoff.
func (w *Watch) Go(source func(ctx context.Context, changed func()) error) {
	if w.tasks == nil {
		ctx, cancel := context.WithCancel(context.Background())
		w.tasks = &watchTasks{ctx, cancel}
	}
	ctx := w.tasks.ctx
	w.node.program.sources.Go(func() { w.keepRunning(ctx, source) })
}

// Dir returns the directory of the module that holds the resource.
func (w *Watch) Dir() string { return w.dir }

func (w *Watch) keepRunning(ctx context.Context, source func(context.Context, func()) error) {
	const firstDelay, longestDelay = time.Second, 5 * time.Minute
	var warn sync.Once
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		started := time.Now()
		err := protect(func() error { return source(ctx, func() { w.fire(sched.Drift) }) })
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > delay {
			delay = firstDelay
		}
		if err != nil {
			warn.Do(func() { w.node.warnOfWatch(err) })
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			w.fire(sched.Poll) // nobody watched in between
		}
	}
}

func (n *node) warnOfWatch(err error) {
	p := n.program
	p.engine.mu.Lock()
	defer p.engine.unlock()
	message := "its watch ended and is started again"
	if n.vertex.Sensitive == nil {
		message = fmt.Sprintf("%s: %v", message, err)
	}
	p.emit(Event{Type: Warning, Address: n.vertex.Address, Message: message})
}

func (w *Watch) close() {
	if w == nil {
		return
	}
	for _, path := range w.paths {
		path.Close()
	}
	if w.tasks != nil {
		w.tasks.cancel()
	}
	w.extras.unsubscribe()
}

// ensureWatch starts the watch of the run's resource before its check, so that
// nothing that happens after the check goes unseen. Only a node's running job
// touches its watch, and otherwise whoever holds the engine's lock.
func (r *Run) ensureWatch() {
	n, e := r.node, r.program.engine
	defer n.pace()
	watcher, ok := r.vertex.Resource.(Watcher)
	if !e.isAgent() || r.reverting || n.watched == r.edits {
		return
	}
	old := n.watch
	defer old.close() // last, so that directories the two share stay watched
	if n.watch, n.watched = nil, r.edits; ok {
		n.watch = &Watch{watcher: e.watcher, fire: n.dirty, node: n, dir: r.vertex.Dir}
		watcher.Watch(n.watch)
	}
}
