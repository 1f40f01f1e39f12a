package session

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tend/tend/agent/internal/holds"
	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/status"
)

// observe opens the program to questions and holds, before it has a graph. It listens before
// it reads the holds, so that it misses none.
func (s *Session) observe(ctx context.Context, name string) error {
	id := &s.config.Identity
	id.Path, _ = filepath.Abs(id.Path) // it has been read
	id.Name, id.PID, id.Since = cmp.Or(name, id.Path), os.Getpid(), time.Now()
	if s.owned == nil {
		return s.reloadHolds()
	}
	id.ID = s.dir.ID()
	var writer *history.Writer
	if s.config.HistorySize > 0 {
		writer = history.NewWriter(s.dir.History(), s.config.HistorySize, s.Warn)
	}
	s.observer = status.NewProgram(*id, s.program, s.dir.History(), writer)
	s.observer.Root = s.config.Root
	s.unlist = s.config.Observed.Add(s.observer)
	if err := errors.Join(s.owned.Serve(s.answer, s.program.Snapshot), s.cluster.CatchUp(ctx)); err != nil {
		return err
	}
	return s.reloadHolds()
}

func (s *Session) answer(q status.Question) status.Answer {
	var err error
	if q.Rehold {
		err = s.reloadHolds()
	}
	a := s.observer.Answer(q)
	a.Fail(err)
	if doubt := s.cluster.Doubt(); doubt != nil {
		a.Doubt = doubt.Error()
	}
	return a
}

// reloadHolds gives the program the holds that the state directory has for it.
func (s *Session) reloadHolds() error {
	s.reholding.Lock()
	defer s.reholding.Unlock()
	for _, source := range []string{holds.Host, holds.Fleet} {
		list, err := holds.Read(s.config.StateDir, source)
		if err != nil {
			return err
		}
		s.program.SetHolds(source, list.For(s.config.Identity))
	}
	return nil
}

// SetRefusal tells people and the fleet why a revision was not loaded, or with "" that it was.
func (s *Session) SetRefusal(reason string) {
	s.observer.Refuse(reason)
	s.cluster.Changed()
}
