package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

// daemon is an item that is brought back as "revived" when its value is lost.
type daemon struct{ *item }

func (d daemon) Restart(ctx context.Context, run resource.Run) error {
	if d.host.read(d.Path) != "" {
		return nil
	}
	return run.Change(resource.Change{Apply: func() error {
		err := d.host.step(ctx, run, "revive "+d.Path)
		if err == nil {
			d.host.write(d.Path, "revived")
		}
		return err
	}})
}

func sustained(v *spec.Vertex) { v.Resource = &daemon{v.Resource.(*item)} }

func (h *host) gated(step string) (open func()) {
	gate := make(chan struct{})
	h.on(step, func(context.Context, resource.Run) error { <-gate; return nil })
	return func() { close(gate) }
}

// blockedDaemon returns an agent in which the daemon's parent has failed.
func (h *host) blockedDaemon(options ...option) *session {
	h.write("/d", "up")
	s := h.agent(h.item("config", "good"), h.item("d", "up", append(options, sustained, after("item.config"))...), h.task("listener", refreshOn("item.d")))
	h.on("set /config", failing)
	h.write("/config", "bad")
	s.await()
	h.forgetSteps()
	s.takeEvents()
	return s
}

func TestBlockedResourceIsSustained(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.blockedDaemon()
		h.write("/d", "")
		s.wantEvents("blocked item.d", "changed item.d")
		h.wantChanges("revive /d")
		s.wantSummary(1, 1)

		h.on("set /config", nil)
		pass(time.Minute)
		h.wantChanges("set /config", "set /d", "run listener")
	})
}

func TestResourceThatWaitsForASlotIsSustained(t *testing.T) {
	onHost(t, func(h *host) {
		h.agent(h.item("other", "1", oneAtATime), h.item("d", "up", sustained, oneAtATime))
		release := h.gated("set /other")
		h.write("/other", "")
		pass(time.Second)
		finish := h.gated("revive /d")
		h.write("/d", "")
		pass(time.Second)
		h.wantChanges("set /other", "revive /d")

		release()
		pass(time.Second)
		h.wantChanges() // it has its slot now, but never runs twice at once
		finish()
		pass(time.Second)
		h.wantChanges("set /d")
	})
}

func TestNothingIsSustainedUnderAnAncestorAtWork(t *testing.T) {
	onHost(t, func(h *host) {
		h.blockedDaemon()
		release := h.gated("set /config")
		pass(time.Minute)
		h.write("/d", "")
		pass(time.Minute)
		h.wantChanges("set /config")
		release()
	})
}

func TestNoopIsNotSustained(t *testing.T) {
	onHost(t, func(h *host) {
		h.blockedDaemon(noop)
		h.write("/d", "")
		pass(time.Minute)
		h.wantValue("/d", "")
	})
}

func TestFailedSustainingBacksOffAndGoesOn(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.blockedDaemon()
		h.on("revive /d", failing)
		h.write("/d", "")
		h.wantText(s.wantEvents("blocked item.d", "warning item.d")["warning item.d"].Message, "it is broken")
		pass(400 * time.Millisecond)
		h.wantChanges("revive /d", "revive /d", "revive /d", "revive /d") // at 0, 50, 150 and 350 ms
		h.on("revive /d", nil)
		pass(time.Second)
		h.wantValue("/d", "revived")
	})
}
