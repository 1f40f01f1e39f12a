package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func (h *host) wantOutputs(got []spec.Output, want ...string) {
	h.Helper()
	var texts []string
	for _, output := range got {
		texts = append(texts, fmt.Sprint(output.Address, " ", output.Values))
	}
	h.wantList("outputs", sorted(texts), want)
}

func TestConsumerWaitsForOutputs(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.start(settings{agent: true})
		s.load(h.item("a", "1", wanted), h.item("copy", "", unknown, after("item.a")))
		pass(time.Minute)
		h.wantChanges("set /a")
		h.wantOutputs(s.update(nil, h.item("copy", "1", after("item.a"))), "item.a {1}")
		h.wantChanges("set /copy")

		h.write("/a", "drifted")
		h.wantChanges("set /a")
		h.wantOutputs(s.TakeOutputs()) // they are the same again
		s.wantSummary(0, 0)
	})
}

func TestDataKeepsItsLastGoodValue(t *testing.T) {
	onHost(t, func(h *host) {
		h.write("/source", "1")
		s := h.start(settings{agent: true})
		s.load(h.data("source"), h.item("copy", "", unknown, after("data.source")))
		s.update(nil, h.item("copy", "1", after("data.source")))
		s.wantEvents("changed item.copy")

		h.on("check data /source", failing)
		h.write("/source", "2")
		pass(time.Minute)
		h.write("/copy", "drifted")
		h.wantText(s.wantEvents("failed data.source", "changed item.copy")["failed data.source"].Message, "last good value")
		h.on("check data /source", nil)
		h.wantOutputs(s.update(nil, h.item("copy", "2", after("data.source"))), "data.source {2}")
		s.wantEvents("changed item.copy")
	})
}

func TestLateInstancesHearOfEarlierChanges(t *testing.T) {
	onHost(t, func(h *host) {
		run := func(value string, crash bool) {
			s := h.start(settings{})
			s.load(h.item("a", value), h.task("names", wanted, after("item.a")), h.placeholder("task.all", refreshOn("item.a"), after("task.names")))
			if crash {
				pass(time.Second)
				s.crash()
				return
			}
			s.update(nil, join("task.all"), join("task.all:start", refreshOn("item.a"), after("task.names")),
				h.task("late", instanceOf("task.all"), refreshOn("task.all:start")))
			s.finish()
		}
		run("1", false)
		h.forgetSteps()
		run("2", false)
		h.wantChanges("set /a", "run late")
		run("3", true)
		run("3", false)
		h.wantChanges("set /a", "run late")

		commits := h.state.commits.Load()
		run("3", false)
		h.wantChanges()
		if more := h.state.commits.Load() - commits; more != 0 {
			h.Errorf("a converged run made %d commits", more)
		}
	})
}

func TestBadDataEndsASingleRunBeforeAnyChange(t *testing.T) {
	for want, delta := range map[string]func(h *host) spec.Delta{
		"Invalid count": func(*host) spec.Delta {
			return spec.Delta{Problems: spec.Diagnostics{{Summary: "Invalid count"}}}
		},
		"Two owners": func(h *host) spec.Delta {
			return spec.Delta{Changed: []*spec.Vertex{h.item("a", "2", at("item.rival"))}}
		},
	} {
		onHost(t, func(h *host) {
			h.given(h.item("gone", "1"))
			s := h.start(settings{prune: true})
			s.load(h.data("source"), h.item("a", "1"))
			h.wantText(fmt.Sprint(s.Update(delta(h), s.awaitOutputs())), want)
			h.must(s.kill())
			h.wantChanges()
		})
	}
}

func TestInAnAgentTheNewcomerLosesAConflict(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"))
		h.must(s.Update(spec.Delta{Changed: []*spec.Vertex{h.item("a", "2", at("item.rival"))}}, nil))
		h.wantText(s.wantEvent("failed item.rival").Message, "their arguments differ")
		h.must(s.Update(spec.Delta{Removed: []string{"item.a"}}, nil))
		s.wantEvents("changed item.rival")
	})
}

func TestRefusedUpdateDoesNotStopRepairs(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.start(settings{agent: true})
		s.load(h.data("source"), h.item("a", "1", after("data.source")))
		err := s.Update(spec.Delta{Changed: []*spec.Vertex{h.item("b", "1", after("item.b"))}}, s.awaitOutputs())
		h.wantText(fmt.Sprint(err), "Dependency cycle")
		h.wantChanges("set /a")
	})
}

func TestPlanSeesPastPredictionsAndSaysWhatIsUnknown(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("check /needy", failing)
		h.on("check /reader", func(_ context.Context, run resource.Run) error { return run.Neighbours().Await(resource.Path("/a")) })
		s := h.start(settings{dry: true})
		s.load(
			h.item("a", "1", wanted), h.item("copy", "", unknown, after("item.a")),
			h.task("t", wanted), h.item("result", "", unknown, after("task.t")), h.placeholder("item.all", after("task.t")),
			h.data("late", after("item.a")), h.item("needy", "1", after("item.a")), h.item("reader", "", after("item.a")),
		)
		h.wantOutputs(s.update(nil, h.item("copy", "1", after("item.a"))), "item.a {1}", "task.t <nil>")
		h.wantOutputs(s.update(nil), "data.late <nil>")
		var got []string
		for _, event := range s.finish().takeEvents() {
			got = append(got, fmt.Sprint(event.Type, " ", event.Address, " ", event.Unknown, " ", event.Source))
		}
		h.wantList("events", sorted(got), []string{
			"planned item.a false ", "planned item.all true task.t", "planned item.copy false ", "planned item.needy true item.a",
			"planned item.reader true item.a", "planned item.result true task.t", "planned task.t false ",
		})
		h.wantChanges()
		h.wantEmptyJournal()
	})
}
