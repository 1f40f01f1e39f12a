package fsedit

import (
	"slices"
	"sync"
	"time"

	"github.com/tend/tend/engine/resource"
)

// These bound the wait for edits that are planned but held up, as by a hook.
const (
	startLinger  = 2 * time.Second
	repairLinger = 20 * time.Millisecond
)

// An editor lets one resource at a time write a shared file. Whoever has the lock
// makes the edits of all who wait, so that many make one write.
type editor struct {
	// barrier does nothing but wait until the resources that are ready have been checked.
	barrier resource.Batch[struct{}]

	mu     sync.Mutex
	queues map[string]*editQueue
}

type editQueue struct {
	writeLock sync.Mutex

	// The editor's lock guards the rest.
	users, expected int
	// complete is closed when none is expected any more.
	complete chan struct{}
	waiting  []*lineEdit
}

// edits serves the whole process, as files do not belong to an engine.
var edits = &editor{
	barrier: resource.Batch[struct{}]{Commit: func([]struct{}, bool) []error { return nil }},
	queues:  map[string]*editQueue{},
}

// A pendingEdit announces an edit that the engine may yet refuse.
type pendingEdit struct {
	*editor
	queue   *editQueue
	edit    *lineEdit
	arrived bool
}

func (e *editor) expect(a *lineEdit) *pendingEdit {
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
	q.users, q.expected = q.users+1, q.expected+1
	return &pendingEdit{editor: e, queue: q, edit: a}
}

// arrive needs the editor's lock.
func (p *pendingEdit) arrive() {
	if p.arrived {
		return
	}
	p.arrived = true
	p.queue.expected--
	if p.queue.expected == 0 {
		close(p.queue.complete)
	}
}

func (p *pendingEdit) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrive()
	p.queue.users--
	if p.queue.users == 0 {
		delete(p.queues, p.edit.path)
	}
}

// submit returns once the edit is durable, or has failed.
func (p *pendingEdit) submit() error {
	a, q := p.edit, p.queue
	p.mu.Lock()
	q.waiting = append(q.waiting, a)
	p.arrive()
	p.mu.Unlock()

	_ = p.barrier.Do(a.run, struct{}{}) // it cannot fail
	linger := repairLinger
	if a.run.Cause().Started {
		linger = startLinger
	}
	p.mu.Lock()
	complete := q.complete
	p.mu.Unlock()
	a.run.Worker().Idle(func() {
		select {
		case <-complete:
		case <-time.After(linger):
		}
		q.writeLock.Lock()
	})
	defer q.writeLock.Unlock()
	for !a.done {
		a.writeGroup(p.takeGroup())
	}
	return a.err
}

// takeGroup returns the edits that one write and one validation can serve.
func (p *pendingEdit) takeGroup() []*lineEdit {
	leader := p.edit
	if leader.alone {
		return []*lineEdit{leader}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var group []*lineEdit
	p.queue.waiting = slices.DeleteFunc(p.queue.waiting, func(a *lineEdit) bool {
		joins := a.Validate.String() == leader.Validate.String() && (a.Validate.IsZero() || a.run.Info().Dir == leader.run.Info().Dir)
		if joins {
			a.alone = true // unless this write serves it
			group = append(group, a)
		}
		return joins
	})
	return group
}
