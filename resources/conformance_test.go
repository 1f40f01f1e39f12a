package resources_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/resources"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestConformance holds every kind to the same five promises.
func TestConformance(t *testing.T) {
	for _, kind := range resources.Kinds() {
		t.Run(kind.ID(), func(t *testing.T) {
			t.Parallel()
			c, ok := cases[kind.ID()]
			if !ok {
				t.Fatal("the kind has no case in the conformance suite")
			}
			h := newHost(t, c)
			original := h.look()

			if summary := h.do(agent.Plan); summary.Planned == 0 {
				t.Error("the plan found nothing to change")
			}
			h.expect("a plan changes nothing", original)

			if summary := h.do(agent.Apply); summary.Changed == 0 {
				t.Error("the apply changed nothing")
			}
			converged := h.look()
			h.expectAll("an apply converges", c.converged)

			for _, again := range []func(context.Context, agent.Options) (engine.Summary, error){agent.Apply, agent.Plan} {
				if summary := h.do(again); summary != (engine.Summary{Resources: summary.Resources}) {
					t.Errorf("a second run is not quiet: %+v", summary)
				}
			}
			h.expect("a second apply is quiet", converged)

			h.whileRunning(func() {
				h.shell(c.drift)
				if c.followed == nil {
					h.await("drift is repaired", func() bool { return maps.Equal(h.look(), converged) })
				} else {
					h.await("the change is followed", func() bool { return h.matches(c.followed) })
				}
			})

			h.do(agent.Revert)
			h.expect("a revert restores", original)
		})
	}
}

// host is a program whose resources all lie in the directory "host" beside it.
type host struct {
	*testing.T
	dir       string
	options   agent.Options
	converged chan struct{}

	mu     sync.Mutex
	events []string
}

func newHost(t *testing.T, c conformanceCase) *host {
	h := &host{T: t, dir: t.TempDir(), converged: make(chan struct{}, 1)}
	h.options = agent.Options{
		Path: h.dir, StateDir: t.TempDir(), Kinds: resources.Kinds(), Emit: h.emit, StopTimeout: time.Minute,
		Vars: []string{"url=" + serve(t, h.dir)},
	}
	if err := os.WriteFile(filepath.Join(h.dir, "main.hcl"), []byte("variable \"url\" {}\n"+c.program), 0o644); err != nil {
		t.Fatal(err)
	}
	h.shell("umask 022; mkdir host; " + c.before)
	return h
}

func (h *host) emit(event engine.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, fmt.Sprintln(event.Type, event.Address, event.Message))
	if event.Type == engine.Converged {
		select {
		case h.converged <- struct{}{}:
		default:
		}
	}
}

func (h *host) failf(format string, args ...any) {
	h.Helper()
	h.mu.Lock()
	events := slices.Clone(h.events)
	h.mu.Unlock()
	h.Fatalf("%s\nthe host has %q\nevents: %v", fmt.Sprintf(format, args...), h.look(), events)
}

func (h *host) do(command func(context.Context, agent.Options) (engine.Summary, error)) engine.Summary {
	h.Helper()
	summary, err := command(h.Context(), h.options)
	if err != nil {
		h.failf("%v", err)
	}
	<-h.converged
	return summary
}

func (h *host) whileRunning(step func()) {
	h.Helper()
	ctx, stop := context.WithCancel(h.Context())
	ended := make(chan error, 1)
	go func() { ended <- agent.Run(ctx, h.options, nil) }()
	select {
	case <-h.converged:
	case err := <-ended:
		stop()
		h.failf("the agent ended: %v", err)
	}
	defer func() {
		stop()
		if err := <-ended; err != nil {
			h.Error(err)
		}
	}()
	step()
}

// look describes everything on the host, by path.
func (h *host) look() map[string]string {
	found := map[string]string{}
	root := filepath.Join(h.dir, "host")
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil // it vanished under an agent, and the next look will tell
		}
		path := filepath.Join(root, name)
		if target, err := os.Readlink(path); err == nil {
			found[name] = "-> " + target
		} else if info, err := entry.Info(); err == nil {
			content, _ := os.ReadFile(path) // a directory has none
			found[name] = fmt.Sprintf("%o %s", info.Mode().Perm(), content)
		}
		return nil
	})
	return found
}

func (h *host) expect(promise string, want map[string]string) {
	h.Helper()
	if !maps.Equal(h.look(), want) {
		h.failf("%s: want %q", promise, want)
	}
}

func (h *host) expectAll(promise string, patterns map[string]string) {
	h.Helper()
	if !h.matches(patterns) {
		h.failf("%s: want %q", promise, patterns)
	}
}

func (h *host) await(promise string, condition func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			h.failf("%s: it never was", promise)
		}
	}
}
