package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func (s *session) wantStanding(address string, want engine.VertexState) {
	s.host.Helper()
	pass(0)
	got := map[string]engine.VertexState{}
	s.Visit(func(v *spec.Vertex, standing engine.VertexState) bool { got[v.Address] = standing; return true })
	if standing, ok := got[address]; !ok || standing != want {
		s.host.Errorf("the standings are %v, want %v for %s", got, want, address)
	}
}

func (s *session) wantHeld(want int) {
	s.host.Helper()
	pass(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.summary.Held != want {
		s.host.Errorf("the summary is %+v, want %d held", s.summary, want)
	}
}

func TestHeldDriftIsReportedAndRepairedOnceNoSourceHoldsIt(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"), h.item("b", "1", after("item.a")))
		s.SetHolds("host", []engine.Hold{{Address: "item.a", Reason: "debugging"}})
		s.SetHolds("fleet", []engine.Hold{{Thing: resource.Path("/a")}})
		h.write("/a", "mine")
		h.write("/b", "mine")
		h.wantChanges("set /b")
		s.wantEvents("planned item.a", "changed item.b")
		s.wantStanding("item.a", engine.Held)
		s.wantHeld(1)

		s.SetHolds("host", nil)
		h.wantChanges()
		s.SetHolds("fleet", nil)
		h.wantChanges("set /a")
		s.wantStanding("item.a", engine.Done)
		s.wantHeld(0)
	})
}

func TestHoldExpires(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"))
		s.SetHolds("host", []engine.Hold{{Until: time.Now().Add(time.Hour)}})
		s.load(h.item("a", "2"))
		pass(time.Hour - time.Second)
		h.wantValue("/a", "1")
		s.wantEvent("planned item.a")
		pass(time.Second)
		h.wantValue("/a", "2")
	})
}

func TestHeldRefreshStaysOwedAcrossARestart(t *testing.T) {
	onHost(t, func(h *host) {
		program := []*spec.Vertex{h.item("a", "1"), h.task("restart", refreshOn("item.a"))}
		hold := []engine.Hold{{Address: "task.restart"}}
		s := h.agent(program...)
		s.SetHolds("host", hold)
		h.write("/a", "mine")
		h.wantChanges("set /a")
		s.finish()

		s = h.start(settings{agent: true})
		s.SetHolds("host", hold)
		s.load(program...)
		h.wantChanges()
		s.SetHolds("host", nil)
		h.wantChanges("run restart")
	})
}

func TestHeldResourceIsNotReverted(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"), h.item("b", "1"))
		s.SetHolds("host", []engine.Hold{{Thing: resource.Path("/a")}})
		s.load(h.item("b", "1"))
		pass(time.Hour)
		h.wantChanges()
		s.wantEvent("planned item.a")
		s.wantHeld(1)
		s.SetHolds("host", nil)
		h.wantChanges("restore /a")
	})
}

func TestHoldStopsARevertThatKeepsFailing(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"), h.item("b", "1"))
		h.on("restore /a", failing)
		s.load(h.item("b", "1"))
		pass(time.Minute)
		s.SetHolds("host", []engine.Hold{{}})
		h.forgetSteps()
		h.on("restore /a", nil)
		pass(time.Hour)
		h.wantChanges()
		s.wantSummary(0, 0)
		s.SetHolds("host", nil)
		h.wantChanges("restore /a")
	})
}

func TestHoldThatComesDuringACheckStopsItsChange(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"))
		h.on("check /a", func(context.Context, resource.Run) error {
			s.SetHolds("host", []engine.Hold{{}})
			return nil
		})
		h.write("/a", "mine")
		h.wantChanges()
		s.wantEvent("planned item.a")
	})
}

func TestHeldCheckThatFailsIsNoFailure(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("check /a", failing)
		s := h.agent(h.item("a", "1"))
		s.SetHolds("host", []engine.Hold{{}})
		h.wantText(s.wantEvent("planned item.a").Notes[1], errBroken.Error())
		s.wantSummary(0, 0)
		s.SetHolds("host", nil)
		s.wantSummary(1, 0)
	})
}

func TestHeldPathCoversWhatIsBelowItOrElseItsDirectory(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("d", "1"), h.item("d/e", "1"), h.item("d/e/f", "1"), h.item("de", "1"))
		for path, want := range map[string][]string{
			"/d/e":       {"item.d/e", "item.d/e/f"},
			"/d/e/other": {"item.d/e"},
			"/other":     nil,
		} {
			h.wantList(path, s.Covered(engine.Hold{Thing: resource.Path(path)}), want)
		}
	})
}
