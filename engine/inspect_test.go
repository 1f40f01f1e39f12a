package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func (s *session) wantState(address string, want engine.State, reason string) {
	s.host.Helper()
	pass(0)
	var got engine.Condition
	s.Inspect(func(c engine.Condition) {
		if c.Vertex.Address == address {
			got = c
		}
	})
	s.host.wantText(got.Reason, reason)
	if got.State != want {
		s.host.Errorf("%s is %q, want %q", address, got.State, want)
	}
}

func TestFlappingIsAStateUntilItHasBeenQuiet(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"))
		for range 30 {
			h.write("/a", "theirs")
			pass(3 * time.Second)
		}
		s.wantState("item.a", engine.StateFlapping, "keeps rewriting")
		pass(2 * time.Minute)
		s.wantState("item.a", engine.StateConverged, "")
	})
}

func TestAWaitSaysWhatFor(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("check /w", func(context.Context, resource.Run) error { return resource.Wait("the host db has yet to report") })
		spaced := func(v *spec.Vertex) { v.Lifecycle.MinInterval = time.Hour }
		s := h.agent(h.item("w", "1"), h.item("behind", "1", after("item.w")), h.item("a", "1", spaced),
			join("item.j", after("item.a")), h.item("b", "1", after("item.j")))
		s.wantState("item.w", engine.StateWaiting, "the host db")
		s.wantState("item.behind", engine.StateBlocked, "item.w is waiting")
		h.write("/a", "theirs")
		s.wantState("item.a", engine.StateWaiting, "min_interval")
		s.wantState("item.b", engine.StateConverged, "")
		h.write("/b", "theirs")
		s.wantState("item.b", engine.StateWaiting, "item.a comes first")
	})
}

func TestAReaderThatHangsDelaysNoRepair(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"))
		before, _ := s.Versions()
		s.Inspect(func(engine.Condition) {
			h.write("/a", "theirs")
			h.wantChanges("set /a")
		})
		if after, _ := s.Versions(); after == before {
			t.Error("the version has not moved")
		}
	})
}

func TestAChangeIsPutDownToTheOutputsThatReachIt(t *testing.T) {
	onHost(t, func(h *host) {
		a := func(value string) *spec.Vertex { return h.item("a", value, after("local.x")) }
		b := func(value string) *spec.Vertex { return h.item("b", value, after("data.y")) }
		s := h.start(settings{agent: true})
		s.load(h.data("x"), h.data("y"), join("local.x", after("data.x")), a("1"), b("1"))
		s.update(nil)
		s.await()
		s.takeEvents()
		h.write("/x", "2")
		h.write("/y", "2")
		s.update(nil, a("2"), b("2"))
		events := s.wantEvents("changed item.a", "changed item.b")
		h.wantList("sources", []string{events["changed item.a"].Source, events["changed item.b"].Source}, []string{"data.x", "data.y"})
	})
}
