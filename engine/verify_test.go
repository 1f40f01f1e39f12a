package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/spec"
)

// verified returns a block of two instances with a verify command, and its listener.
func (h *host) verified(value, command string, options ...option) []*spec.Vertex {
	options = append(options, instanceOf("item.site"), gatedBy("item.site:verify"))
	return []*spec.Vertex{
		h.item("a", value, options...), h.item("b", value, options...), join("item.site"),
		h.gate("item.site:verify", "echo verify >>log; "+command),
		h.task("reload", refreshOn("item.site"), refreshOn("item.site:verify")),
	}
}

func TestVerifyRunsOnceAfterAllChanges(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.task("reload"))
		h.apply(h.verified("1", "true")...).wantEvents("changed item.site[item.a]", "changed item.site[item.b]", "changed task.reload")
		h.wantLog("verify")
		h.wantList("keys", h.keys(journal.Previous, journal.Notes), nil)
		h.apply(h.verified("1", "true")...).wantEvents()
		h.wantLog()
	})
}

func TestFailedVerifyBringsBackThePreviousState(t *testing.T) {
	onHost(t, func(h *host) {
		h.write("/a", "original")
		h.given(h.verified("good", "true")...)
		s := h.apply(h.verified("bad", "echo no good; false")...)
		events := s.wantEvents("failed item.site[item.a]", "failed item.site[item.b]", "blocked task.reload")
		h.wantText(events["failed item.site[item.a]"].Message, "verify: exit status 1\nno good\nthe previous state was restored")
		h.wantValue("/a", "good")
		h.wantValue("/b", "good")

		h.apply(h.verified("good", "true")...).wantEvents() // no refresh is owed
		h.revert()
		h.wantValue("/a", "original")
	})
}

func TestUndoneFirstChangeLeavesNoOriginal(t *testing.T) {
	onHost(t, func(h *host) {
		h.write("/a", "original")
		h.apply(h.verified("bad", "false")...).wantSummary(2, 1)
		h.wantValue("/a", "original")
		h.wantList("keys", h.keys(journal.Originals, journal.Previous, journal.Contents, journal.Notes), nil)
	})
}

func TestFailedVerifyUsesUpRetries(t *testing.T) {
	onHost(t, func(h *host) {
		h.apply(h.verified("bad", "false", retries(2))...).wantSummary(2, 1)
		h.wantLog("verify", "verify", "verify")
	})
}

func TestChangeThatACrashLeftUnverifiedIsUndone(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.verified("good", "true")...)
		h.crashBeforeVerify("bad")
		h.apply(h.verified("bad", "false")...).wantSummary(2, 1)
		h.wantValue("/a", "good")
		h.wantValue("/b", "good")
	})
}

func TestUndoNeverGoesBackToAnOlderState(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.verified("old", "true")...)
		h.crashBeforeVerify("accepted")
		h.given(h.item("a", "accepted"), h.item("b", "accepted"))
		h.apply(h.verified("bad", "false")...)
		h.wantValue("/a", "accepted")
	})
}

func (h *host) crashBeforeVerify(value string) {
	h.on("wrote /b", hanging)
	s := h.start(settings{})
	s.load(h.verified(value, "true")...)
	h.wantChangesInAnyOrder("set /a", "set /b")
	s.crash()
	h.on("wrote /b", nil)
}

func TestFailedUndoIsReported(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("restore /a", failing)
		events := h.apply(h.verified("bad", "false")...).wantEvents("failed item.site[item.a]", "failed item.site[item.b]", "blocked task.reload")
		h.wantText(events["failed item.site[item.a]"].Message, "could not be restored: it is broken")
	})
}

func TestCloseWaitsForAnUndo(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("restore /a", sleeping(time.Minute))
		s := h.start(settings{parallelism: 1})
		s.load(h.verified("bad", "false")...)
		pass(time.Second)
		s.closed = true
		h.must(s.Close(context.Background()))
		h.wantValue("/a", "")
		h.wantValue("/b", "")
	})
}

func TestRefreshPaidByAnUndoneChangeIsOwedAgain(t *testing.T) {
	onHost(t, func(h *host) {
		program := func(value, command string) []*spec.Vertex {
			return []*spec.Vertex{h.item("a", value), h.task("build", refreshOn("item.a"), gatedBy("verify")), h.gate("verify", command)}
		}
		h.given(program("1", "true")...)
		h.apply(program("2", "false")...)
		h.wantChanges("set /a", "run build", "unrun build")
		h.apply(program("2", "true")...)
		h.wantChanges("run build")
	})
}
