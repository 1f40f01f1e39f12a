package etcd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/tend/tend/internal/atomicfile"
)

// Epoch tells one life of a store from another.
type Epoch struct {
	ID string `json:"id"`
	// Accepted is when an admin vouched for the store. A host moves to another epoch
	// only if that is later than its own's, which an old snapshot's never is.
	Accepted time.Time `json:"accepted,omitzero"`
}

// lastSeen is what a host knows of its store, also from one process to the next.
type lastSeen struct {
	Endpoints []string `json:"endpoints"`
	Epoch     Epoch    `json:"epoch"`
	Revision  int64    `json:"revision"`
	// Restored says that the store was seen to go back within this epoch.
	Restored bool `json:"restored,omitempty"`
}

// generation counts the changes of trust. What was read in one is void in the next.
type generation int

// requestState is what was known when a request was sent.
type requestState struct {
	generation generation
	revision   int64
}

type trust struct {
	mu sync.Mutex
	lastSeen
	generation generation
	current    string // the id that the store has now
	doubted    bool

	saving  sync.Mutex
	saved   []byte
	savedAt time.Time
}

func (t *trust) last() requestState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return requestState{t.generation, t.Revision}
}

func (t *trust) advance(revision int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.doubted && t.current != "" {
		t.Revision = max(t.Revision, revision)
	}
}

var errStaleAnswer = errors.New("the answer is out of date")

// observe judges the epoch and the revision of an answer.
func (s *Store) observe(ctx context.Context, stored []*mvccpb.KeyValue, revision int64, before requestState) (generation, error) {
	var epoch Epoch
	if len(stored) > 0 {
		e, err := s.entry(ctx, stored[0], revision)
		if err == nil {
			epoch, err = Decode[Epoch](e)
		}
		if err != nil {
			return 0, err
		}
	} else if !s.config.Passive {
		unfenced := context.WithValue(ctx, fenceKey{}, nil)
		ops, _, _ := s.stage(ctx, []Write{Put(EpochKey, Epoch{ID: rand.Text()})}) // it is small
		if _, err := s.transact(unfenced, []Condition{Unchanged(EpochKey, 0)}, ops); err == nil || errors.Is(err, ErrConflict) {
			return 0, errStaleAnswer
		} else if !errors.Is(err, ErrDenied) {
			return 0, err
		}
	}
	current, changed, err := s.trust.judge(epoch, revision, before, s.Embedded())
	if changed {
		s.restartViews()
		if doubt := s.Doubt(); doubt != nil {
			s.Warn("%v", doubt)
		}
	}
	if changed || time.Since(s.trust.lastSaved()) > saveInterval {
		s.saveLastSeen()
	}
	return current, err
}

func (t *trust) judge(epoch Epoch, revision int64, before requestState, alwaysTrust bool) (_ generation, changed bool, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if before.generation != t.generation {
		return 0, false, errStaleAnswer
	}
	wasRestored := t.Restored
	if epoch.ID == t.Epoch.ID {
		t.Restored = t.Restored || revision < before.revision && !alwaysTrust
	} else if t.Epoch.ID == "" || alwaysTrust || epoch.Accepted.After(t.Epoch.Accepted) {
		t.lastSeen = lastSeen{Epoch: epoch}
	}
	doubted := t.Restored || epoch.ID != t.Epoch.ID
	if changed = doubted != t.doubted || t.Restored != wasRestored || t.current != "" && epoch.ID != t.current; changed {
		t.generation++
	}
	t.current, t.doubted = epoch.ID, doubted
	if !doubted {
		t.Revision = max(t.Revision, revision)
	}
	return t.generation, changed, nil
}

// Doubt returns an error while the store is not the one that this host knew.
func (s *Store) Doubt() error {
	s.trust.mu.Lock()
	defer s.trust.mu.Unlock()
	if !s.trust.doubted {
		return nil
	}
	const reason = `%s was wiped, replaced or restored, so this host takes nothing from it: once it holds what it should, run "tend store accept"`
	return &UnavailableError{Reason: fmt.Sprintf(reason, s), until: time.Unix(0, 0)}
}

// EpochID returns the ID of the epoch that the store was last seen to have.
func (s *Store) EpochID() string {
	s.trust.mu.Lock()
	defer s.trust.mu.Unlock()
	return s.trust.current
}

// Epoch returns the store's present epoch and revision.
func (s *Store) Epoch(ctx context.Context) (Epoch, int64, error) {
	snapshot, err := s.List(ctx, EpochKey)
	if err != nil {
		return Epoch{}, 0, err
	}
	epoch, err := Decode[Epoch](snapshot.Get(EpochKey))
	return epoch, snapshot.Revision, err
}

// RenewEpoch begins an epoch, as after a restore. Hosts doubt it unless it is accepted.
func (s *Store) RenewEpoch(ctx context.Context, accepted bool) error {
	return Update(ctx, s, EpochKey, func(epoch *Epoch) {
		next := Epoch{ID: rand.Text()}
		if accepted {
			next.Accepted = time.Now().UTC()
		}
		if accepted && !next.Accepted.After(epoch.Accepted) {
			next.Accepted = epoch.Accepted.Add(time.Second) // this clock is behind the last admin's
		}
		*epoch = next
	})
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
