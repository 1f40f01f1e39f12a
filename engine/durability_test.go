package engine_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func TestJournalIsDurableBeforeTheChange(t *testing.T) {
	onHost(t, func(h *host) {
		h.write("/a", "original")
		var durable []string
		h.on("set /a", func(context.Context, resource.Run) error {
			durable = h.keys(journal.Records, journal.Notes, journal.Originals)
			return nil
		})
		for _, value := range []string{"first", "second"} {
			h.apply(h.item("a", value), h.task("reload", refreshOn("item.a")))
			h.wantList("keys", durable, []string{"records path=/a", "records task.reload", "notes item.a", "originals path=/a"})
			h.wantList("notes", h.keys(journal.Notes), nil)
		}
	})
}

func TestSummaryComesOnlyOnceAllIsDurable(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"), h.task("reload", refreshOn("item.a")))
		h.write("/a", "drifted")
		s.await()
		h.wantList("notes", h.keys(journal.Notes), nil)
	})
}

func TestFailingJournalMeansNoChange(t *testing.T) {
	onHost(t, func(h *host) {
		h.write("/a", "original")
		h.state.broken.Store(true)
		s := h.start(settings{agent: true})
		s.load(h.item("a", "1"))
		h.wantText(s.wantEvents("failed item.a", "warning ")["failed item.a"].Message, "nothing was changed", "the disk is full")
		h.wantChanges()

		// What people write meanwhile is the original, not what could not be saved.
		h.write("/a", "by hand")
		pass(time.Minute)
		h.state.broken.Store(false)
		pass(time.Hour)
		h.wantValue("/a", "1")
		h.must(s.kill())
		h.revert()
		h.wantValue("/a", "by hand")
	})
}

func TestRefreshOutlivesTheProcess(t *testing.T) {
	for _, step := range []string{"wrote /a", "check reload", "run reload"} {
		for _, heir := range []string{"item.a", "item.renamed"} {
			onHost(t, func(h *host) {
				h.given(h.item("a", "1"), h.task("reload", refreshOn("item.a")))
				h.on(step, hanging)
				s := h.start(settings{})
				s.load(h.item("a", "2"), h.task("reload", refreshOn("item.a")))
				h.forgetSteps()
				s.crash()
				h.on(step, nil)

				for _, want := range [][]string{{"run reload"}, nil} {
					h.apply(h.item("a", "2", at(heir)), h.task("reload", refreshOn(heir)))
					h.wantChanges(want...)
				}
			})
		}
	}
}

func TestFailedRefreshIsStillOwed(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.item("a", "1"), h.task("reload", refreshOn("item.a")))
		h.on("run reload", failing)
		h.apply(h.item("a", "2"), h.task("reload", refreshOn("item.a"))).wantSummary(1, 0)
		h.on("run reload", nil)
		h.forgetSteps()
		h.apply(h.item("a", "2"), h.task("reload", refreshOn("item.a"), at("task.renamed")))
		h.wantChanges("run reload")
	})
}

func TestUntouchedChangeLeavesNoOriginalAndOwesNothing(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("set /a", func(context.Context, resource.Run) error { return resource.Untouched(errBroken) })
		h.write("/a", "original")
		h.apply(h.item("a", "1"), h.task("reload", refreshOn("item.a"))).wantSummary(1, 1)
		h.wantList("keys", h.keys(journal.Originals, journal.Contents, journal.Notes), nil)
	})
}

func TestRevertBringsBackTheFirstOriginal(t *testing.T) {
	for _, original := range []string{"", "small", strings.Repeat("large", 100_000)} {
		onHost(t, func(h *host) {
			h.write("/a", original)
			h.given(h.item("a", "1", instanceOf("item.all")), join("item.all"), h.task("once"))
			h.given(h.item("a", "2", instanceOf("item.all")), join("item.all"), h.task("once"))
			h.revert().wantEvents("reverted item.all[item.a]", "reverted task.once")
			h.wantValue("/a", original)
			h.wantEmptyJournal()
		})
	}
}

func TestRevertWithoutBackupSaysSo(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.item("a", "1", func(v *spec.Vertex) { v.Lifecycle.Backup = false }))
		h.wantText(h.revert().wantEvents("reverted item.a", "warning item.a")["warning item.a"].Message, "backup = false")
		h.wantValue("/a", "1")
	})
}

func TestSnapshotHoldsWhatWasStored(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent()
		s.Store("greeting", []byte("hello"))
		snapshot, err := s.Snapshot()
		h.must(err)
		value, err := snapshot.Get(journal.Outputs, "greeting")
		h.must(err)
		h.wantText(string(value), "hello")
	})
}
