package etcd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/internal/atomicfile"
)

// lastSeen is what a host knows of its store, also from one process to the next.
type lastSeen struct {
	Endpoints []string `json:"endpoints"`
	Epoch     Epoch    `json:"epoch"`
	Revision  int64    `json:"revision"`
	// Restored says that the store was seen to go back within this epoch.
	Restored bool `json:"restored,omitempty"`
}

const (
	saveInterval   = 10 * time.Second
	lastSeenPrefix = "seen-"
)

func (s *Store) lastSeenPath() string {
	return filepath.Join(s.config.Dir, lastSeenPrefix+Segment(s.config.Prefix)+".json")
}

// loadLastSeen reads what was saved, unless it is of a store with other endpoints altogether.
func (s *Store) loadLastSeen() error {
	if s.config.Dir == "" {
		return nil
	}
	var m lastSeen
	data, err := os.ReadFile(s.lastSeenPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return fmt.Errorf("reading %s, which may be deleted to trust the store as it is: %w", s.lastSeenPath(), err)
	}
	if slices.ContainsFunc(m.Endpoints, func(e string) bool { return slices.Contains(s.config.Endpoints, e) }) {
		s.trust.mu.Lock()
		defer s.trust.mu.Unlock()
		s.trust.lastSeen = m
	}
	return nil
}

// CheckAlone refuses to take a host for a lone one whose state directory knows a
// fleet. Its empty store would pass for the fleet's, as after a sudo that has dropped
// the environment.
func (s *Store) CheckAlone() error {
	entries, _ := os.ReadDir(s.config.Dir) // then it knows none
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), lastSeenPrefix) {
			return fmt.Errorf("no store is named, but this host has been part of a fleet: name that with --etcd or --cluster, or to go on alone, delete %s",
				filepath.Join(s.config.Dir, entry.Name()))
		}
	}
	return nil
}

func (t *trust) lastSaved() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.savedAt
}

func (s *Store) saveLastSeen() {
	t := &s.trust
	t.saving.Lock()
	defer t.saving.Unlock()
	t.mu.Lock()
	t.Endpoints, t.savedAt = s.endpoints(), time.Now()
	data, _ := json.Marshal(t.lastSeen) // plain fields
	known := t.Epoch.ID != ""
	t.mu.Unlock()
	if !known || s.Embedded() || s.config.Passive || s.config.Dir == "" || slices.Equal(data, t.saved) {
		return
	}
	err := atomicfile.MkdirAll(s.config.Dir)
	t.saved = data
	if err == nil {
		err = atomicfile.Write(s.lastSeenPath(), data)
	}
	if err != nil {
		s.Warn("a wipe of the store may go unnoticed after a restart: %v", err)
	}
}
