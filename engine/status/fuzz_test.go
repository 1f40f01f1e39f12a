package status

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

type failing struct{}

func (*failing) CheckApply(context.Context, resource.Run) error { return errors.New("it is broken") }

// failedProgram has two resources that have failed.
func failedProgram(f *testing.F) *Program {
	kind := &resource.Kind{Name: "thing", New: func() resource.Resource { return &failing{} }}
	e, ended := engine.New(engine.Options{Kinds: []*resource.Kind{kind}}), make(chan struct{})
	f.Cleanup(e.Close)
	program, err := e.Open(engine.ProgramOptions{Name: "web", Journal: &journal.Snapshot{}, DryRun: true, Emit: func(ev event.Event) {
		if ev.Type == event.Converged {
			close(ended)
		}
	}})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = program.Close(context.Background()) }) // it has nothing to save
	var graph spec.Graph
	for _, address := range []string{"thing.a", `module.m["x"].thing.b[0]`} {
		graph.Vertices = append(graph.Vertices, &spec.Vertex{Address: address, Kind: kind, Resource: kind.New(), Lifecycle: &spec.Lifecycle{}})
	}
	if err := program.Load(graph, nil); err != nil {
		f.Fatal(err)
	}
	<-ended
	return NewProgram(Identity{Name: "web"}, program, history.Dir(f.TempDir()), nil)
}

func FuzzQuestion(f *testing.F) {
	f.Add([]byte(`{"status":true,"all":true,"find":{"address":"module.m"},"why":3,"lifting":[{"address":"thing.a"}]}`))
	f.Add([]byte(`{"program":"web","find":{"path":"/a"},"history":{"id":"1","limit":-1},"item":""}`))
	p := failedProgram(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var q Question
		if json.Unmarshal(data, &q) != nil {
			return
		}
		a := p.Answer(q)
		if _, err := json.Marshal(a); err != nil || a.Errors != nil || a.Found > 2 || len(a.Whys) > a.Found || a.Running != (q.Program == "" || q.Program == "web") {
			t.Fatalf("the answer is %+v: %v", a, err)
		}
		if s := p.Status(true); s.Counts[engine.StateFailed] != 2 || s.Holds != nil {
			t.Fatalf("the question has changed the program: %+v", s)
		}
	})
}
