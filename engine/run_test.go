package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func TestOnlyAStartOrAnEditCountsAsStarted(t *testing.T) {
	onHost(t, func(h *host) {
		starts := 0
		h.on("check t", func(_ context.Context, run resource.Run) error {
			if run.Cause().Started {
				starts++
			}
			return nil
		})
		s := h.agent(h.item("stays", "1"), h.task("t"))
		for _, next := range [][]*spec.Vertex{
			{h.task("t", retries(1))},
			{h.task("t", unknown, after("data.d")), h.data("d")},
			{h.task("t")},
			{}, // the file is caught half saved
			{h.task("t")},
			{h.task("t", at("task.renamed"))},
		} {
			s.load(append(next, h.item("stays", "1"))...)
			pass(revertDelay / 2)
		}
		if starts != 1 {
			h.Errorf("it started %d times", starts)
		}
	})
}

func TestManagedSparesWhatMayReturn(t *testing.T) {
	onHost(t, func(h *host) {
		var answers []string
		h.on("check /d", func(_ context.Context, run resource.Run) error {
			answers = append(answers, fmt.Sprint(run.Neighbours().Managed(resource.Path("/d")), run.Neighbours().Managed(resource.Path("/d/f"))))
			return nil
		})
		h.write("/d", "1")
		s := h.agent(h.item("d", "1"), h.item("d/f", "1"))
		s.load(h.item("d", "1", retries(1)))
		pass(revertDelay)
		h.wantList("answers", answers, []string{"false true", "false true", "false false"})
	})
}

func TestRevertHidesTheSecretsOfItsRecord(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.item("a", "hunter2", sensitive))
		h.on("restore /a", func(context.Context, resource.Run) error { return errors.New("found hunter2") })
		h.wantText(h.revert().wantEvent("failed item.a").Message, "found (sensitive)")
	})
}

func TestDataCannotChangeAnything(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("check data /a", func(_ context.Context, run resource.Run) error { return run.Change(resource.Change{}) })
		h.wantText(h.apply(h.data("a")).wantEvent("failed data.a").Message, "cannot change anything")
	})
}

func TestPlanRunsNoHook(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.once(settings{dry: true}, h.verified("1", "false", hooks("echo hook >>log", "false", "false"))...)
		s.wantEvents("planned item.site[item.a]", "planned item.site[item.b]", "planned task.reload")
		h.wantLog()
	})
}

func TestVertexEqualityIgnoresOnlyItsPlace(t *testing.T) {
	onHost(t, func(h *host) {
		base := h.item("a", "1")
		if !base.Equal(h.item("a", "1", func(v *spec.Vertex) { v.Place.Line = 9 })) || base.Equal(h.item("a", "2")) {
			h.Error("it goes by the place, or not by the arguments")
		}
		for i, amend := range []option{at("b"), after("b"), notify("b"), gatedBy("b"), noop, wanted, unknown, sensitive} {
			if base.Equal(h.item("a", "1", amend)) {
				h.Errorf("option %d makes no difference", i)
			}
		}
	})
}
