package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
)

// host is a machine in memory, with a real journal and a fake clock.
type host struct {
	*testing.T
	dir   string
	kinds map[string]*resource.Kind
	state *flakyJournal

	mu       sync.Mutex
	values   map[string]string
	steps    []string
	scripts  map[string]script
	watchers map[*func()]string
	watches  int // how many were ever started
}

// script runs within a step of a resource, and may block it or fail it.
type script func(context.Context, resource.Run) error

var errBroken = errors.New("it is broken")

func failing(context.Context, resource.Run) error { return errBroken }

func hanging(ctx context.Context, _ resource.Run) error {
	<-ctx.Done()
	return ctx.Err()
}

// onHost runs a test in a bubble, which also fails it if a goroutine is left.
func onHost(t *testing.T, test func(h *host)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &host{T: t, dir: t.TempDir(), values: map[string]string{}, scripts: map[string]script{}, watchers: map[*func()]string{}}
		h.kinds, h.state = h.makeKinds(), h.newJournal()
		test(h)
	})
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) read(path string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.values[path]
}

// write sets a value and fires its watches, whoever the writer is.
func (h *host) write(path, value string) {
	h.mu.Lock()
	h.values[path] = value
	var fire []func()
	for changed, watched := range h.watchers {
		if watched == path {
			fire = append(fire, *changed)
		}
	}
	h.mu.Unlock()
	for _, changed := range fire {
		changed()
	}
}

// watch returns once the watch is ready, as one on a real path does.
func (h *host) watch(w resource.Watch, path string) {
	ready := make(chan struct{})
	defer func() { <-ready }()
	w.Go(func(ctx context.Context, changed func()) error {
		h.mu.Lock()
		h.watchers[&changed] = path
		h.watches++
		h.mu.Unlock()
		close(ready)
		<-ctx.Done()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers, &changed)
		return nil
	})
}

// on sets the script of a step.
func (h *host) on(step string, s script) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.scripts[step] = s
}

func (h *host) step(ctx context.Context, run resource.Run, step string) error {
	h.mu.Lock()
	h.steps = append(h.steps, step)
	h.mu.Unlock()
	return h.script(ctx, run, step)
}

func (h *host) script(ctx context.Context, run resource.Run, step string) error {
	h.mu.Lock()
	s := h.scripts[step]
	h.mu.Unlock()
	if s == nil {
		return nil
	}
	return s(ctx, run)
}

// takeSteps returns the steps since the last call.
func (h *host) takeSteps() (checks, changes []string) {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, step := range h.steps {
		if name, ok := strings.CutPrefix(step, "check "); ok {
			checks = append(checks, name)
		} else {
			changes = append(changes, step)
		}
	}
	h.steps = nil
	return checks, changes
}

func (h *host) forgetSteps() { h.takeSteps() }

// wantChanges compares the changes since the steps were last taken, in order.
func (h *host) wantChanges(want ...string) {
	h.Helper()
	_, got := h.takeSteps()
	h.wantList("changes", got, want)
}

func (h *host) wantChangesInAnyOrder(want ...string) {
	h.Helper()
	_, got := h.takeSteps()
	h.wantList("changes", sorted(got), sorted(want))
}

func (h *host) wantChecks(want ...string) {
	h.Helper()
	got, _ := h.takeSteps()
	h.wantList("checks", sorted(got), sorted(want))
}

func (h *host) wantList(what string, got, want []string) {
	h.Helper()
	if !slices.Equal(got, want) {
		h.Errorf("the %s are %q, want %q", what, got, want)
	}
}

func (h *host) wantValue(path, want string) {
	h.Helper()
	if got := h.read(path); got != want {
		h.Errorf("%s is %.40q, want %.40q", path, got, want)
	}
}

func (h *host) wantText(got string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			h.Errorf("%q lacks %q", got, part)
		}
	}
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

// flakyJournal counts commits, and refuses them while it is broken.
type flakyJournal struct {
	journal.Journal
	commits atomic.Int64
	broken  atomic.Bool
}

func (h *host) newJournal() *flakyJournal {
	bolt, err := journal.Open(h.TempDir())
	h.must(err)
	h.Cleanup(func() { h.must(bolt.Close()) })
	return &flakyJournal{Journal: bolt}
}

func (j *flakyJournal) Commit(writes []journal.Write) error {
	if j.broken.Load() {
		return errors.New("the disk is full")
	}
	j.commits.Add(1)
	return j.Journal.Commit(writes)
}

// keys returns the durable keys of some tables.
func (h *host) keys(tables ...journal.Table) (keys []string) {
	for _, table := range tables {
		err := h.state.Scan(table, "", func(key string, _ []byte) error {
			keys = append(keys, string(table)+" "+strings.TrimSuffix(key, "\x00"))
			return nil
		})
		if err != nil {
			h.Error(err)
		}
	}
	return keys
}

func (h *host) wantEmptyJournal() {
	h.Helper()
	h.wantList("keys", h.keys(journal.Records, journal.Notes, journal.Memos, journal.Originals, journal.Previous, journal.Contents, journal.Files), nil)
}
