package pippet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/agent/session"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/internal/puppettest"
)

// host runs programs with a private Puppet. In their text, DIR is its directory.
type host struct {
	*puppettest.Puppet
	t       *testing.T
	options agent.Options

	mu     sync.Mutex
	events []string
}

func newHost(t *testing.T) *host {
	t.Parallel()
	h := &host{Puppet: puppettest.New(t), t: t}
	h.options = agent.Options{
		Path: h.Path("program"), StateDir: h.Path("tend"), Emit: h.emit, RevertDelay: time.Millisecond,
		Kinds: slices.Concat(kindsOf(h.Program), file.Kinds()),
	}
	return h
}

// keepPuppet lets the commands of a test share one start of Puppet.
func (h *host) keepPuppet() *host {
	h.t.Cleanup(h.options.Kinds[0].Release)
	h.options.Kinds[0].Release = nil
	return h
}

func (h *host) write(name, text string) { h.Write(name, strings.ReplaceAll(text, "DIR", h.Dir)) }

func (h *host) program(blocks ...string) { h.write("program/main.hcl", strings.Join(blocks, "\n")) }

func block(name, typeName, title, params string, more ...string) string {
	return fmt.Sprintf("resource \"pippet\" %q {\ntype = %q\ntitle = %q\nparams = %s\n%s\n}\n", name, typeName, title, params, strings.Join(more, "\n"))
}

func (h *host) emit(e event.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	line := fmt.Sprintf("%s %s: %s", e.Type, e.Address, e.Message)
	for _, c := range e.Changes {
		line += fmt.Sprintf("[%s: %s -> %s]", c.Item, c.Before, c.After)
	}
	for _, path := range e.Paths {
		line += "<" + path + ">"
	}
	h.events = append(h.events, strings.ReplaceAll(line, h.Dir, "DIR"))
}

// saw reports whether there is an event that starts with head and has all the parts.
func (h *host) saw(head string, parts ...string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.events, func(event string) bool {
		return strings.HasPrefix(event, head) && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event, part) })
	})
}

func (h *host) check(ok bool, format string, args ...any) {
	h.t.Helper()
	if !ok {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.t.Errorf("%s\nevents:\n%s", fmt.Sprintf(format, args...), strings.Join(h.events, "\n"))
	}
}

func (h *host) expect(head string, parts ...string) {
	h.t.Helper()
	h.check(h.saw(head, parts...), "no %s with %q", head, parts)
}

func (h *host) holds(name, want string) {
	h.t.Helper()
	h.check(h.Read(name) == want, "%s holds %q, want %q", name, h.Read(name), want)
}

func (h *host) awaitFile(name, want string) {
	h.t.Helper()
	h.Await(name+" holds "+want, func() bool { return h.Read(name) == want })
}

func (h *host) do(command func(context.Context, agent.Options) (event.Summary, error)) event.Summary {
	h.t.Helper()
	h.events = nil
	summary, err := command(h.t.Context(), h.options)
	if err != nil && !errors.Is(err, session.ErrFailed) {
		h.t.Fatal(err)
	}
	return summary
}

func (h *host) expectQuiet() {
	h.t.Helper()
	s := h.do(agent.Apply)
	h.check(s == event.Summary{Resources: s.Resources}, "another apply is not quiet")
}

// startAgent returns the way to stop it early.
func (h *host) startAgent() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := agent.Run(ctx, h.options, nil); err != nil {
			h.t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	h.t.Cleanup(stop)
	return stop
}
