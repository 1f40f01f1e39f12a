package fsedit

import (
	"sync"

	"github.com/tend/tend/engine/resource"
)

// writing has the paths that a job of this process is writing. Resources that share a
// path stage it under one name, so only one may write at a time.
var writing = pathLocks{held: map[string]chan struct{}{}}

type pathLocks struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

// lock takes all of the steps' paths at once. After a wait it takes none and fails, since
// the steps then rest on what is no longer there.
func (l *pathLocks) lock(run resource.Run, steps []*step) (unlock func(), err error) {
	if run.Info().Dry {
		return func() {}, nil
	}
	released := make(chan struct{})
	if other, taken := l.take(steps, released); taken != nil {
		run.Worker().Idle(func() { <-other })
		return nil, resource.Untouched(taken.have.replaced())
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, s := range steps {
			delete(l.held, s.have.at.String())
		}
		close(released)
	}, nil
}

func (l *pathLocks) take(steps []*step, released chan struct{}) (other <-chan struct{}, taken *step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range steps {
		if other := l.held[s.have.at.String()]; other != nil {
			return other, s
		}
	}
	for _, s := range steps {
		l.held[s.have.at.String()] = released
	}
	return nil, nil
}

// changeLocked makes a change with its paths locked, from before the originals are saved.
// Others may have written since the check, so what that found is confirmed first.
func (j job) changeLocked(steps []*step, c resource.Change) error {
	unlock, err := writing.lock(j.run, steps)
	if err != nil {
		return err
	}
	defer unlock()
	for _, s := range steps {
		if !s.shared || j.dry() {
			continue
		}
		now, err := s.have.at.inspect()
		if err != nil {
			return err
		}
		if !now.isSame(s.have) || now.attributes != s.have.attributes {
			return s.have.replaced()
		}
	}
	return j.run.Change(c)
}
