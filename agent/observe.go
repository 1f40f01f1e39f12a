package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/status"
)

// DefaultHistorySize is how many bytes of history a program keeps.
const DefaultHistorySize = 64 << 20

func (dir programDir) history() history.Dir {
	return history.Dir(filepath.Join(string(dir), "history"))
}

// observation is the part of a session by which people see and steer it.
type observation struct {
	identity  status.Identity
	observer  *status.Program // nil without a state
	unlist    func()
	reholding sync.Mutex
}

// attend opens the session's program to people, before it has a graph. It listens before
// it reads the holds, so that it misses none.
func (s *session) attend(ctx context.Context, name string, p purpose) error {
	path, _ := filepath.Abs(s.Path) // it has been read
	s.identity = status.Identity{Name: cmp.Or(s.Name, name, path), Path: path, Command: p.command, PID: os.Getpid(), Since: time.Now()}
	if s.deployed.part == cluster.ClusterPart {
		s.identity.PartOf = s.deployed.stateName()
	}
	if s.state != nil {
		s.observe()
		if err := errors.Join(s.serve(), s.member.catchUpOnHolds(ctx, s.StateDir)); err != nil {
			return err
		}
	}
	return s.rehold()
}

func (s *session) observe() {
	dir := s.state.dir
	s.identity.ID = filepath.Base(string(dir))
	var writer *history.Writer
	if s.HistorySize > 0 {
		writer = history.NewWriter(dir.history(), s.HistorySize, s.warn)
	}
	s.observer = status.NewProgram(s.identity, s.program, dir.history(), writer)
	s.observer.Root = s.deployed.root
	s.unlist = s.Observed.Add(s.observer)
}

// stopObserving comes after the program's last event.
func (s *session) stopObserving() {
	if s.observer != nil {
		s.unlist()
		s.observer.Flush()
	}
}
