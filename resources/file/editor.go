package file

import (
	"slices"
	"sync"
	"time"

	"github.com/tend/tend/engine/resource"
)

// These bound the wait for amendments that are planned but held up, as by a hook.
const (
	startLinger  = 2 * time.Second
	repairLinger = 20 * time.Millisecond
)

// An editor lets one resource at a time write a shared file. Whoever has the turn
// makes the amendments of all who wait, so that many make one write.
type editor struct {
	// lull does nothing but wait until the resources that are ready have been checked.
	lull resource.Batch[struct{}]

	mu     sync.Mutex
	queues map[string]*editQueue
}

type editQueue struct {
	turn sync.Mutex

	// The editor's lock guards the rest.
	tickets, expected int
	// complete is closed when none is expected any more.
	complete chan struct{}
	waiting  []*amendment
}

// edits serves the whole process, as files do not belong to an engine. linesCommitter is
// for what else the resources with lines do to them.
var (
	edits          = newEditor()
	linesCommitter = newCommitter()
)

func newEditor() *editor {
	e := &editor{queues: map[string]*editQueue{}}
	e.lull.Commit = func([]struct{}, bool) []error { return nil }
	return e
}

// A ticket announces an amendment that the engine may yet refuse.
type ticket struct {
	*editor
	queue     *editQueue
	amendment *amendment
	arrived   bool
}

func (e *editor) expect(a *amendment) *ticket {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := e.queues[a.path]
	if q == nil {
		q = &editQueue{}
		e.queues[a.path] = q
	}
	if q.expected == 0 {
		q.complete = make(chan struct{})
	}
	q.tickets, q.expected = q.tickets+1, q.expected+1
	return &ticket{editor: e, queue: q, amendment: a}
}

// arrive needs the editor's lock.
func (t *ticket) arrive() {
	if t.arrived {
		return
	}
	t.arrived = true
	if t.queue.expected--; t.queue.expected == 0 {
		close(t.queue.complete)
	}
}

func (t *ticket) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.arrive()
	if t.queue.tickets--; t.queue.tickets == 0 {
		delete(t.queues, t.amendment.path)
	}
}

// submit returns once the amendment is durable, or has failed.
func (t *ticket) submit() error {
	a, q := t.amendment, t.queue
	t.mu.Lock()
	q.waiting = append(q.waiting, a)
	t.arrive()
	t.mu.Unlock()

	_ = t.lull.Do(a.run, struct{}{}) // it cannot fail
	linger := repairLinger
	if a.run.Cause().Started {
		linger = startLinger
	}
	t.mu.Lock()
	complete := q.complete
	t.mu.Unlock()
	a.run.Worker().Idle(func() {
		select {
		case <-complete:
		case <-time.After(linger):
		}
		q.turn.Lock()
	})
	defer q.turn.Unlock()
	for !a.done {
		a.lead(t.takeGroup())
	}
	return a.err
}

// takeGroup returns the amendments that one write and one validation can serve.
func (t *ticket) takeGroup() []*amendment {
	leader := t.amendment
	if leader.alone {
		return []*amendment{leader}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var group []*amendment
	t.queue.waiting = slices.DeleteFunc(t.queue.waiting, func(a *amendment) bool {
		joins := a.Validate.String() == leader.Validate.String() && (a.Validate.IsZero() || a.run.Info().Dir == leader.run.Info().Dir)
		if joins {
			a.alone = true // unless this write serves it
			group = append(group, a)
		}
		return joins
	})
	return group
}
