package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func TestBatchIsNotCappedByParallelism(t *testing.T) {
	onHost(t, func(h *host) {
		var sizes []int
		batch := resource.Batch[int]{Commit: func(items []int, _ bool) []error {
			sizes = append(sizes, len(items))
			errs := make([]error, len(items))
			errs[slices.Index(items, 7)] = errBroken
			return errs
		}}
		var program []*spec.Vertex
		for i := range 200 {
			program = append(program, h.item(fmt.Sprint(i), "1"))
			h.on(fmt.Sprint("check /", i), func(_ context.Context, run resource.Run) error { return batch.Do(run, i) })
		}
		h.once(settings{parallelism: 2}, program...).wantSummary(1, 0)
		h.wantValue("/7", "")
		if commits := h.state.commits.Load(); len(sizes) != 1 || commits > 10 { // a few, as the work comes to rest, and not one for each
			h.Errorf("the batches had %v items, and there were %d commits", sizes, commits)
		}
	})
}

func TestPanicInBatchFailsItsItems(t *testing.T) {
	onHost(t, func(h *host) {
		batch := resource.Batch[int]{Commit: func([]int, bool) []error { panic("oops") }}
		h.on("set /a", func(_ context.Context, run resource.Run) error { return batch.Do(run, 0) })
		h.apply(h.item("a", "1"), h.item("b", "1")).wantEvents("failed item.a", "changed item.b")
	})
}

func TestParallelismLimitsCommands(t *testing.T) {
	onHost(t, func(h *host) {
		var program []*spec.Vertex
		for i := range 6 {
			program = append(program, h.task(fmt.Sprint(i), timeout(90*time.Second)))
			h.on(fmt.Sprint("run ", i), sleeping(time.Minute))
		}
		wantDuration(h, 3*time.Minute, func() { h.once(settings{parallelism: 2}, program...).wantSummary(0, 0) })
	})
}

func TestWaitingForAWorkerIsNoTimeout(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("run long", sleeping(time.Minute))
		h.on("set /a", func(ctx context.Context, run resource.Run) error {
			run.Worker().Slow()
			return ctx.Err()
		})
		h.once(settings{parallelism: 1}, h.task("long"), h.item("a", "1", timeout(time.Second))).wantSummary(0, 0)
	})
}

func TestNothingDelaysARepair(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("run slow", hanging)
		h.on("check /failing", failing)
		s := h.start(settings{agent: true, parallelism: 1})
		s.load(h.item("a", "1"), h.task("slow", oneAtATime), h.task("queued"), h.item("failing", "1", retries(100)))
		h.forgetSteps()
		s.load(h.item("a", "1"), h.task("slow", oneAtATime), h.task("queued"), h.item("failing", "1", retries(100)), h.item("waiting", "1", oneAtATime))
		h.wantChanges()
		wantDuration(h, 0, func() {
			h.write("/a", "drifted")
			h.wantChanges("set /a")
		})
	})
}

func TestSemaphoreLimitsChangesButNotChecks(t *testing.T) {
	onHost(t, func(h *host) {
		h.write("/fine", "1")
		program := []*spec.Vertex{h.item("fine", "1", oneAtATime)}
		for i := range 5 {
			program = append(program, h.item(fmt.Sprint(i), "1", oneAtATime))
			h.on(fmt.Sprint("set /", i), sleeping(time.Minute))
		}
		wantDuration(h, 5*time.Minute, func() { h.apply(program...).wantSummary(0, 0) })
	})
}

func TestResourceCannotHideThatItsChangeMustWait(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("run holder", sleeping(time.Minute))
		changes := 0
		h.on("check /careless", func(_ context.Context, run resource.Run) error {
			time.Sleep(time.Second)
			_ = run.Change(resource.Change{Apply: func() error { changes++; return nil }})
			return nil
		})
		h.apply(h.task("holder", oneAtATime), h.item("careless", "", oneAtATime)).wantEvents("changed task.holder", "changed item.careless")
		if changes != 1 {
			h.Errorf("it made %d changes", changes)
		}
	})
}

func sleeping(d time.Duration) script {
	return func(ctx context.Context, _ resource.Run) error {
		time.Sleep(d)
		return ctx.Err()
	}
}

func wantDuration(h *host, want time.Duration, work func()) {
	h.Helper()
	start := time.Now()
	work()
	if got := time.Since(start); got != want {
		h.Errorf("it took %s, want %s", got, want)
	}
}

func TestChecksThatHangHoldUpNoRepair(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.start(settings{parallelism: 2, agent: true})
		s.load(h.item("nfs/a", "1"), h.item("nfs/b", "1"), h.item("local", "1"))
		h.forgetSteps()
		for _, path := range []string{"/nfs/a", "/nfs/b"} {
			h.on("check "+path, hanging)
			h.write(path, "drift")
		}
		h.forgetSteps()
		h.write("/local", "drift")
		pass(2 * time.Second)
		h.wantValue("/local", "1")
	})
}
