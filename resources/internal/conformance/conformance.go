// Package conformance holds every kind to the same five promises: a plan changes
// nothing, an apply converges, a second one is quiet, drift is repaired, and a
// revert restores.
package conformance

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
)

// Case puts one kind to work. One that changes nothing itself feeds a resource
// that does.
type Case struct {
	// Options name the program, which is ready to run, and give the kinds.
	Options agent.Options
	// Look describes all that the program may touch. It is also called while an
	// agent is at work.
	Look func() map[string]string
	// Converged has a pattern for each entry of Look.
	Converged map[string]string
	Drift     func()
	// Followed, if set, is what Drift leads to, where that changes the input and
	// not the result.
	Followed map[string]string
	// Reverted, if set, is what a revert leaves, for a kind that cannot undo all.
	Reverted map[string]string
}

// Check runs a case. The kind is named with a literal, by which the table of
// kinds finds out that it has one.
func Check(t *testing.T, kind string, c Case) {
	t.Helper()
	kinds := c.Options.Kinds
	if c.Options.Fleet.Kinds != nil {
		kinds = slices.Concat(kinds, c.Options.Fleet.Kinds(nil))
	}
	if !slices.ContainsFunc(kinds, func(k *resource.Kind) bool { return k.ID() == kind }) {
		t.Fatalf("there is no kind %s", kind)
	}
	h := &host{T: t, Case: c, converged: make(chan struct{}, 1)}
	h.Options.Emit, h.Options.StopTimeout = h.emit, time.Minute
	if h.Options.StateDir == "" {
		h.Options.StateDir = t.TempDir()
	}
	original := h.Look()

	if summary := h.do(agent.Plan); summary.Planned == 0 {
		t.Error("the plan found nothing to change")
	}
	h.expect("a plan changes nothing", original)

	if summary := h.do(agent.Apply); summary.Changed == 0 {
		t.Error("the apply changed nothing")
	}
	converged := h.Look()
	h.expectPatterns("an apply converges", c.Converged)

	for _, again := range []command{agent.Apply, agent.Plan} {
		if summary := h.do(again); summary != (event.Summary{Resources: summary.Resources}) {
			h.failf("a second run is not quiet: %+v", summary)
		}
	}
	h.expect("a second apply is quiet", converged)

	h.whileRunning(func() {
		if c.Drift(); c.Followed == nil {
			h.await("drift is repaired", func() bool { return maps.Equal(h.Look(), converged) })
		} else {
			h.await("the change is followed", func() bool { return h.matches(c.Followed) })
		}
	})

	if h.do(agent.Revert); c.Reverted == nil {
		h.expect("a revert restores", original)
	} else {
		h.expectPatterns("a revert undoes what it can", c.Reverted)
	}
}

type command func(context.Context, agent.Options) (event.Summary, error)

type host struct {
	*testing.T
	Case
	converged chan struct{}

	mu     sync.Mutex
	events []string
}

func (h *host) emit(e event.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, fmt.Sprintln(e.Type, e.Address, e.Message))
	if e.Type == event.Converged {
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
	h.Fatalf("%s\nthe host has %q\nevents: %v", fmt.Sprintf(format, args...), h.Look(), events)
}

func (h *host) do(work command) event.Summary {
	h.Helper()
	summary, err := work(h.Context(), h.Options)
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
	go func() { ended <- agent.Run(ctx, h.Options, nil) }()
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
		select {
		case <-h.converged:
		default:
		}
	}()
	step()
}

func (h *host) expect(promise string, want map[string]string) {
	h.Helper()
	if !maps.Equal(h.Look(), want) {
		h.failf("%s: want %q", promise, want)
	}
}

func (h *host) expectPatterns(promise string, patterns map[string]string) {
	h.Helper()
	if !h.matches(patterns) {
		h.failf("%s: want %q", promise, patterns)
	}
}

func (h *host) matches(patterns map[string]string) bool {
	return maps.EqualFunc(h.Look(), patterns, func(found, pattern string) bool {
		return regexp.MustCompile("^" + pattern + "$").MatchString(found)
	})
}

func (h *host) await(promise string, condition func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			h.failf("%s: it never was", promise)
		}
	}
}
