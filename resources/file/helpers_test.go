package file

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/schema"
)

// A host is a directory and a journal, on which an engine runs.
type host struct {
	testing.TB
	dir     string
	kinds   []*resource.Kind
	journal *journal.Bolt
}

type arguments map[string]any

func newHost(t testing.TB) *host {
	store, err := journal.Open(t.TempDir())
	h := &host{TB: t, dir: t.TempDir(), kinds: Kinds(), journal: store}
	h.must(err)
	t.Cleanup(func() { h.must(store.Close()) })
	return h
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) needRoot() {
	if os.Geteuid() != 0 {
		h.Skip("only root can give files away")
	}
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) write(name, content string, permissions uint32) {
	h.Helper()
	h.must(os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	h.must(os.WriteFile(h.path(name), []byte(content), 0o600))
	h.must(syscall.Chmod(h.path(name), permissions))
}

// declare decodes a block as the language would.
func (h *host) declare(id string, given arguments) *spec.Vertex {
	h.Helper()
	kind := h.kinds[slices.IndexFunc(h.kinds, func(k *resource.Kind) bool { return k.ID() == id })]
	v := &spec.Vertex{
		Address: fmt.Sprintf("%s.x[%q]", id, given["path"]), Dir: h.dir,
		Kind: kind, Resource: kind.New(), Lifecycle: &spec.Lifecycle{},
	}
	schema.Of(v.Lifecycle).SetDefaults(v.Lifecycle)
	schema.Of(v.Resource).SetDefaults(v.Resource)
	for name, value := range given {
		_, err := schema.Of(v.Resource).Field(name).Set(v.Resource, cty.StringVal(fmt.Sprint(value)), h.dir)
		h.must(err)
	}
	return v
}

func (h *host) run(start func(*engine.Program) error) (events []event.Event) {
	h.Helper()
	e := engine.New(engine.Options{Kinds: h.kinds})
	defer e.Close()
	done := make(chan struct{}, 1)
	p, err := e.Open(engine.ProgramOptions{Name: "test", Journal: h.journal, Emit: func(ev event.Event) {
		if ev.Type == event.Converged {
			done <- struct{}{}
		} else if ev.Type != event.Loaded {
			events = append(events, ev)
		}
	}})
	h.must(err)
	h.must(start(p))
	<-done
	h.must(p.Close(context.Background()))
	return events
}

func (h *host) try(vertices ...*spec.Vertex) []event.Event {
	h.Helper()
	return h.run(func(p *engine.Program) error { return p.Load(spec.Graph{Vertices: vertices}, nil) })
}

// apply converges, and makes sure that a second run has nothing to do.
func (h *host) apply(vertices ...*spec.Vertex) {
	h.Helper()
	h.expectOnly(event.Changed, h.try(vertices...))
	h.expectOnly("", h.try(vertices...))
}

func (h *host) tryRevert() []event.Event {
	h.Helper()
	return h.run(func(p *engine.Program) error { return p.Revert(nil) })
}

func (h *host) revert() {
	h.Helper()
	h.expectOnly(event.Reverted, h.tryRevert())
}

func (h *host) expectOnly(want event.Type, events []event.Event) {
	h.Helper()
	for _, event := range events {
		if event.Type != want {
			h.Fatalf("unexpected event: %+v", event)
		}
	}
}

func (h *host) expectEvent(events []event.Event, want event.Type, text string) {
	h.Helper()
	if !slices.ContainsFunc(events, func(e event.Event) bool {
		return e.Type == want && strings.Contains(fmt.Sprint(e.Message, e.Notes), text)
	}) {
		h.Fatalf("no %s event says %q: %+v", want, text, events)
	}
}

// A snapshot describes each entry by its mode and its content or target.
type snapshot map[string]string

func (h *host) snapshot() snapshot {
	h.Helper()
	found := snapshot{}
	h.must(filepath.Walk(h.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == h.dir {
			return err
		}
		found[strings.TrimPrefix(path, h.dir+"/")], err = describeForTest(path, info)
		return err
	}))
	return found
}

func describeForTest(path string, info fs.FileInfo) (string, error) {
	permissions := mode(info.Sys().(*syscall.Stat_t).Mode & allModeBits).String()
	switch info.Mode().Type() {
	case 0:
		content, err := os.ReadFile(path)
		return permissions + " " + string(content), err
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		return "-> " + target, err
	case fs.ModeDir:
		return permissions + "/", nil
	}
	return permissions + " special", nil
}

func (h *host) expect(want snapshot) {
	h.Helper()
	if got := h.snapshot(); !maps.Equal(got, want) {
		h.Fatalf("the directory holds\n%.80q\nand not\n%.80q", got, want)
	}
}

// stored returns a table of the journal, without the host's directory in its keys.
func (h *host) stored(table journal.Table) map[string]string {
	entries := map[string]string{}
	h.must(h.journal.Scan(table, "", func(key string, value []byte) error {
		entries[strings.ReplaceAll(key, h.dir+"/", "")] = string(value)
		return nil
	}))
	return entries
}

// meanwhile runs a command between a resource's check and its change.
func meanwhile(v *spec.Vertex, command string) *spec.Vertex {
	v.Lifecycle.BeforeChange = resource.Command{Shell: command}
	return v
}
