package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func TestApplyChangesInOrderAndThenIsQuiet(t *testing.T) {
	onHost(t, func(h *host) {
		program := []*spec.Vertex{h.task("reload", refreshOn("item.b")), h.item("b", "2", after("item.a")), h.item("a", "1")}
		s := h.apply(program...)
		h.wantChanges("set /a", "set /b", "run reload")
		events := s.wantEvents("changed item.a", "changed item.b", "changed task.reload")
		if e := events["changed task.reload"]; e.Cause != "refresh" || e.Source != "item.b" {
			h.Errorf("the refresh is reported as %+v", e)
		}
		if want := (event.Summary{Resources: 3, Changed: 3}); s.summary != want {
			h.Errorf("the summary is %+v, want %+v", s.summary, want)
		}

		commits := h.state.commits.Load()
		h.apply(program...).wantEvents()
		h.wantChanges()
		if more := h.state.commits.Load() - commits; more != 0 {
			h.Errorf("a converged run made %d commits", more)
		}
	})
}

func TestFailureBlocksOnlyItsDependents(t *testing.T) {
	for want, fault := range map[string]script{
		"it is broken":       failing,
		"panic":              func(context.Context, resource.Run) error { panic("oops") },
		"timed out after 3s": hanging,
	} {
		onHost(t, func(h *host) {
			h.on("set /a", fault)
			s := h.apply(h.item("a", "1", timeout(3*time.Second)), join("j", after("item.a")), h.item("b", "1", after("j")), h.item("c", "1"))
			s.wantSummary(1, 1)
			events := s.wantEvents("failed item.a", "blocked item.b", "changed item.c")
			h.wantText(events["failed item.a"].Message, want)
			h.wantText(events["blocked item.b"].Source, "item.a")
		})
	}
}

func TestVertexWithErrorFailsUntouched(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.apply(h.item("a", "1", retries(3), func(v *spec.Vertex) { v.Err = errBroken }))
		h.wantText(s.wantEvent("failed item.a").Message, "it is broken")
		h.wantChecks()
	})
}

func TestManySourcesGiveOneRefresh(t *testing.T) {
	onHost(t, func(h *host) {
		program := func(value string) []*spec.Vertex {
			vertices := []*spec.Vertex{join("item.all"), h.task("reload", refreshOn("item.all"))}
			for i := range 50 {
				vertices = append(vertices, h.item(fmt.Sprint(i), value, instanceOf("item.all")))
			}
			return vertices
		}
		h.agent(program("1")...).load(program("2")...)
		pass(time.Minute)
		if _, changes := h.takeSteps(); len(changes) != 51 || slices.Index(changes, "run reload") != 50 {
			h.Errorf("the changes are %q", changes)
		}
	})
}

func TestDriftIsRepairedOnce(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"), h.item("b", "1"), h.task("reload", refreshOn("item.a")))
		h.write("/a", "drifted")
		h.wantChanges("set /a", "run reload")
		h.wantText(s.wantEvents("changed item.a", "changed task.reload")["changed item.a"].Cause, "drift")
		pass(time.Hour)
		h.wantChecks()
	})
}

func TestSwapTouchesOnlyTheDifference(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("same", "1"), h.item("edited", "1"), h.item("gone", "1", onRemove("keep")))
		s.load(h.item("same", "1", after("item.new")), h.item("edited", "2"), h.item("new", "1"))
		if checks, _ := h.takeSteps(); slices.Contains(checks, "/same") {
			h.Errorf("the checks are %q", checks)
		}
		h.wantValue("/edited", "2")
		if h.watches != 5 || len(h.watchers) != 3 {
			h.Errorf("%d watches were started and %d are left, want 5 and 3", h.watches, len(h.watchers))
		}
		h.write("/same", "drifted")
		h.write("/gone", "drifted")
		h.wantChanges("set /same")
	})
}

func TestReloadRetriesWhatFailed(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("check /a", failing)
		s := h.agent(h.item("a", "1"))
		h.on("check /a", nil)
		s.load(h.item("a", "1"))
		h.wantChanges("set /a")
		s.wantSummary(0, 0)
	})
}

func TestCloseLetsChangesFinishAndCancelsChecks(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("check /checking", hanging)
		h.on("set /changing", func(ctx context.Context, _ resource.Run) error {
			time.Sleep(time.Minute)
			return ctx.Err()
		})
		s := h.start(settings{agent: true})
		s.load(h.item("checking", "1"), h.item("changing", "1"), h.task("reload", refreshOn("item.changing")))
		pass(time.Second)
		s.closed = true
		h.must(s.Close(context.Background()))
		s.wantEvents("changed item.changing")
		h.wantChanges("set /changing")
	})
}

func TestCloseCancelsChangesAfterTheGrace(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("set /a", hanging)
		s := h.start(settings{})
		s.load(h.item("a", "1", timeout(time.Hour)))
		pass(time.Second)
		if progress := s.Progress(); progress.Done != 0 || progress.Total != 1 || !slices.Equal(progress.Running, []string{"item.a"}) {
			h.Errorf("the progress is %+v", progress)
		}
		h.must(s.kill())
		h.wantText(s.wantEvent("failed item.a").Message, "tend was stopped")
	})
}

func TestTargets(t *testing.T) {
	onHost(t, func(h *host) {
		program := []*spec.Vertex{
			h.item("base", "1"), h.item("a", "1", after("item.base"), instanceOf("item.all")), join("item.all"),
			h.item("other", "1"), h.task("reload", refreshOn("item.all")),
		}
		h.given(program[4])
		h.once(settings{targets: []string{"item.all"}}, program...)
		h.wantChanges("set /base", "set /a")

		// The refresh that the targets left out is still owed, and no targets mean all.
		h.once(settings{targets: []string{}}, program...)
		h.wantChangesInAnyOrder("set /other", "run reload")

		err := h.start(settings{targets: []string{"item.othr"}}).Load(spec.Graph{Vertices: program}, nil)
		h.wantText(fmt.Sprint(err), "Unknown target", `Did you mean "item.other"?`)
	})
}

func TestSecretsAppearInNoEvent(t *testing.T) {
	onHost(t, func(h *host) {
		load := func(v *spec.Vertex, secrets ...string) event.Event {
			s := h.start(settings{})
			h.must(s.Load(spec.Graph{Vertices: []*spec.Vertex{v}, Secrets: secrets}, nil))
			return s.finish().takeEvents()[0]
		}
		wantHidden := func(event event.Event) {
			h.Helper()
			if want := []resource.Diff{{Field: "value", Before: "(sensitive)", After: "(sensitive)"}}; !slices.Equal(event.Changes, want) {
				h.Errorf("the changes are %+v", event.Changes)
			}
		}
		wantHidden(load(h.item("a", "first", sensitive), "first"))
		wantHidden(load(h.item("a", "second", sensitive), "second"))
		wantHidden(load(h.item("a", "public", at("item.renamed")))) // the old secret is on the host
		h.wantText(load(h.item("a", "plain", at("item.renamed"))).Changes[0].Before, "public")

		h.on("set /a", func(_ context.Context, run resource.Run) error {
			run.Note("tried hunter2")
			return errors.New("hunter2 was refused")
		})
		event := load(h.item("a", "1"), "hunter2")
		h.wantList("texts", append(event.Notes, event.Message), []string{"tried (sensitive)", "(sensitive) was refused"})
	})
}
