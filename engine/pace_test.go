package engine_test

import (
	"context"
	"sync"
	"testing"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

// impacts is a pacer that admits all changes, and keeps the last impact of each resource.
type impacts struct{ sync.Map }

func (i *impacts) Admit(_ context.Context, run resource.Run, impact engine.Impact) error {
	i.Store(run.Info().Address, impact)
	return nil
}

func (*impacts) Damaged() {}

// affecting is a task that says what its change does to a service.
type affecting struct {
	*task
	effect resource.Effect
}

func (a *affecting) CheckApply(ctx context.Context, run resource.Run) error {
	return a.task.CheckApply(ctx, affectingRun{run, a.effect})
}

type affectingRun struct {
	resource.Run
	effect resource.Effect
}

func (r affectingRun) Change(c resource.Change) error {
	c.Effect = r.effect
	return r.Run.Change(c)
}

func TestOnlyARestartThatFollowsFromDataIsPaced(t *testing.T) {
	onHost(t, func(h *host) {
		listener := func(name string, effect resource.Effect) *spec.Vertex {
			return h.task(name, refreshOn("data.port"), refreshOn("item.conf"), func(v *spec.Vertex) { v.Resource = &affecting{v.Resource.(*task), effect} })
		}
		pacer := &impacts{}
		want := func(restart engine.Impact) {
			t.Helper()
			for address, want := range map[string]engine.Impact{"task.restart": restart, "task.start": {}, "task.reload": {}} {
				if got, asked := pacer.LoadAndDelete(address); !asked || got != want {
					t.Errorf("%s has the impact %+v, want %+v", address, got, want)
				}
			}
		}
		s := h.start(settings{agent: true, pacer: pacer})
		port := h.data("port")
		port.WantOutputs = false
		s.load(port, h.item("conf", "x"), listener("restart", resource.Restarts), listener("start", resource.Starts), listener("reload", 0))
		s.await()
		want(engine.Impact{Disruptive: true})

		h.write("/port", "8081")
		s.await()
		want(engine.Impact{Disruptive: true, Paced: true})

		h.write("/conf", "drift")
		s.await()
		want(engine.Impact{Disruptive: true})
	})
}
