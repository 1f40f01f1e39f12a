package engine_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

// reentrant takes the engine's lock from all of its code, and so hangs wherever that is held.
type reentrant struct {
	Path  string       `tend:"path"`
	Value reentrantArg `tend:"value"`
	enter func(where string)
}

type reentrantArg struct{ enter func(where string) }

func (a reentrantArg) MarshalJSON() ([]byte, error) {
	a.enter("marshal")
	return json.Marshal("")
}

func (a *reentrantArg) UnmarshalJSON([]byte) error {
	a.enter("unmarshal")
	return nil
}

func (r *reentrant) Claims() resource.Claims {
	r.enter("claims")
	return resource.Claims{
		Edits: []resource.Claim{{Thing: resource.Path(r.Path), Part: "line"}},
		Conflicts: func([]resource.Holder) []resource.Conflict {
			r.enter("conflicts")
			return nil
		},
	}
}

func (r *reentrant) Watch(w resource.Watch) {
	w.Subscribe(func(func()) func() { return func() { r.enter("end of watch") } })
}

func (r *reentrant) CheckApply(_ context.Context, run resource.Run) error {
	run.Worker().Subscribe(func(func()) func() { return func() { r.enter("end of subscription") } })
	return run.Neighbours().Locate("/elsewhere")
}

func (r *reentrant) Revert(context.Context, resource.Run) error {
	r.enter("revert")
	return nil
}

func TestNoKindsCodeRunsUnderTheLock(t *testing.T) {
	var program *engine.Program
	var mu sync.Mutex
	entered := map[string]bool{}
	enter := func(where string) {
		free := make(chan struct{})
		go func() {
			program.Progress()
			close(free)
		}()
		select {
		case <-free:
		case <-time.After(time.Minute):
			panic(where + " runs under the engine's lock")
		}
		mu.Lock()
		defer mu.Unlock()
		entered[where] = true
	}
	kind := &resource.Kind{Name: "reentrant", New: func() resource.Resource {
		enter("new")
		return &reentrant{Value: reentrantArg{enter}, enter: enter}
	}}
	vertex := func(name, path string) *spec.Vertex {
		return &spec.Vertex{Address: "reentrant." + name, Kind: kind, Lifecycle: defaults(), Resource: &reentrant{path, reentrantArg{enter}, enter}}
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	state, err := journal.Open(t.TempDir())
	must(err)
	e := engine.New(engine.Options{Kinds: []*resource.Kind{kind}, Watch: true})
	converged := make(chan struct{}, 8)
	program, err = e.Open(engine.ProgramOptions{Journal: state, Prune: true, Emit: func(ev event.Event) {
		if ev.Type == event.Converged {
			converged <- struct{}{}
		}
	}})
	must(err)

	must(program.Load(spec.Graph{Vertices: []*spec.Vertex{vertex("a", "/file"), vertex("b", "/file")}}, nil))
	<-converged
	must(program.Load(spec.Graph{Vertices: []*spec.Vertex{vertex("a", "/other")}}, nil))
	<-converged
	must(program.Update(spec.Delta{Changed: []*spec.Vertex{vertex("a", "/other")}}, nil))
	must(program.Update(spec.Delta{Changed: []*spec.Vertex{vertex("c", "/other")}}, nil))
	must(program.Close(t.Context()))
	e.Close()
	must(state.Close())

	mu.Lock()
	defer mu.Unlock()
	want := []string{"claims", "conflicts", "end of subscription", "end of watch", "marshal", "new", "revert", "unmarshal"}
	if got := slices.Sorted(maps.Keys(entered)); !slices.Equal(got, want) {
		t.Errorf("the kind's code ran for %q, want %q", got, want)
	}
}
