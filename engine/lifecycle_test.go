package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/schema"
)

func TestRetryBacksOffAndThenFails(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("set /a", failing)
		wantDuration(h, 3*time.Second, func() {
			h.apply(h.item("a", "1", retries(2))).wantEvents("retrying item.a", "retrying item.a", "failed item.a")
		})
	})
}

func TestAgentNeverGivesUp(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("check /a", failing)
		s := h.agent(h.item("a", "1"), h.item("b", "1", after("item.a")))
		pass(time.Hour)
		h.forgetSteps()
		pass(10 * time.Minute)
		h.wantChecks("/a", "/a")
		h.on("check /a", nil)
		pass(5 * time.Minute)
		h.wantChanges("set /a", "set /b")
		s.wantSummary(0, 0)
	})
}

func TestNotConvergingFailsOnlyAnAgent(t *testing.T) {
	onHost(t, func(h *host) {
		h.on("set /a", func(context.Context, resource.Run) error { return resource.ErrNotConverging })
		h.apply(h.item("a", "1")).wantEvents("changed item.a", "warning item.a")
		h.agent(h.item("a", "1")).wantSummary(1, 0)
	})
}

func TestMinIntervalHoldsAcrossRuns(t *testing.T) {
	onHost(t, func(h *host) {
		spaced := func(v *spec.Vertex) { v.Lifecycle.MinInterval = time.Minute }
		wantDuration(h, 0, func() { h.given(h.item("a", "1", spaced)) })
		pass(20 * time.Second)
		wantDuration(h, 40*time.Second, func() { h.apply(h.item("a", "2", spaced)).wantEvents("warning item.a", "changed item.a") })
	})
}

func TestPollFindsWhatNoWatchSees(t *testing.T) {
	onHost(t, func(h *host) {
		h.agent(h.task("polled", func(v *spec.Vertex) { v.Lifecycle.Poll = time.Minute }), h.task("next", after("task.polled")))
		pass(150 * time.Second)
		h.wantChecks("polled", "polled")
	})
}

func TestFlappingSlowsRepairsButNeverStopsThem(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.agent(h.item("a", "1"))
		for range 400 {
			h.write("/a", "rival")
			pass(50 * time.Millisecond)
		}
		pass(2 * time.Second)
		h.wantValue("/a", "1")
		counts := map[event.Type]int{}
		for _, event := range s.takeEvents() {
			counts[event.Type]++
		}
		if counts[event.Warning] != 1 || counts[event.Changed] < 30 || counts[event.Changed] > 50 {
			h.Errorf("the events are %v", counts)
		}
	})
}

func TestNoopReportsOnceAndRefreshesNobody(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.task("reload"))
		s := h.agent(h.item("a", "1", noop), h.task("reload", refreshOn("item.a")))
		for range 2 {
			h.write("/a", "drifted")
			h.wantChanges()
		}
		s.wantEvents("planned item.a")
	})
}

func hooks(before, ready, afterReady string) option {
	return func(v *spec.Vertex) {
		v.Lifecycle.BeforeChange.Shell, v.Lifecycle.ReadyWhen.Shell, v.Lifecycle.AfterReady.Shell = before, ready, afterReady
		v.Lifecycle.ReadyTimeout = 50 * time.Millisecond
	}
}

func (h *host) touch(name string) { h.must(os.WriteFile(filepath.Join(h.dir, name), nil, 0o600)) }

// wantLog compares the words that commands have added to the file "log".
func (h *host) wantLog(want ...string) {
	h.Helper()
	log, _ := os.ReadFile(filepath.Join(h.dir, "log")) // it may not exist yet
	h.wantList("logged words", strings.Fields(string(log)), want)
	h.touch("log")
}

func TestHooksSurroundAChangeUnderItsSlot(t *testing.T) {
	onHost(t, func(h *host) {
		rolling := hooks("echo drain >>log", "echo probe >>log; test -e up || ! touch up", "rm up; echo undrain >>log")
		program := []*spec.Vertex{h.item("a", "1", rolling, oneAtATime), h.item("b", "1", rolling, oneAtATime)}
		h.given(program...)
		h.wantLog("drain", "probe", "probe", "undrain", "drain", "probe", "probe", "undrain")
		h.given(program...)
		h.wantLog()
	})
}

func TestFailedBeforeChangeChangesNothing(t *testing.T) {
	onHost(t, func(h *host) {
		s := h.apply(h.item("a", "1", hooks("echo busy; exit 3", "", "")))
		h.wantText(s.wantEvent("failed item.a").Message, "before_change: exit status 3\nbusy")
		h.wantChanges()

		s = h.apply(h.item("a", "1", hooks("echo busy; exit 3", "", ""), sensitive))
		h.wantText(s.wantEvent("failed item.a").Message, "exit status 3\nbusy")
	})
}

func TestNextRunFinishesWhatWasNotReady(t *testing.T) {
	onHost(t, func(h *host) {
		h.given(h.task("reload"))
		program := []*spec.Vertex{
			h.item("a", "1", hooks("echo drain >>log", "test -e up", "echo undrain >>log")),
			h.task("reload", refreshOn("item.a")),
		}
		events := h.apply(program...).wantEvents("failed item.a", "blocked task.reload")
		h.wantText(events["failed item.a"].Message, "not ready (timed out after 50ms)", "exit status 1")
		h.wantChanges("set /a")
		h.wantLog("drain")

		h.touch("up")
		h.apply(program...)
		h.wantChanges("run reload")
		h.wantLog("undrain")
		h.wantList("notes", h.keys(journal.Notes), nil)
	})
}

func TestLifecycleArguments(t *testing.T) {
	words := func(values ...cty.Value) cty.Value { return cty.TupleVal(values) }
	text := cty.StringVal
	for _, test := range []struct {
		argument string
		value    cty.Value
		want     string
	}{
		{"verify", text("nginx -t"), `["/bin/sh" "-c" "nginx -t"]`},
		{"verify", words(text("sleep"), cty.NumberIntVal(1)), `["sleep" "1"]`},
		{"verify", text(" "), "the command is empty"},
		{"verify", words(), "the command is empty"},
		{"verify", words(text("a"), cty.NullVal(cty.String)), "is null"},
		{"verify", text("a\x00"), "NUL"},
		{"verify", cty.SetVal([]cty.Value{text("a")}), "a string or a list of strings"},
		{"semaphores", words(text("semaphore.a")), "without quotes"},
		{"semaphores", words(cty.ObjectVal(map[string]cty.Value{"address": text("s"), "limit": cty.NumberIntVal(2)})), "[{s 2  }]"},
		{"retry", cty.NumberIntVal(-1), "cannot be negative"},
		{"run_on", text("control"), `needs scope = "cluster"`},
	} {
		lifecycle := defaults()
		_, err := schema.Of(lifecycle).Field(test.argument).Set(lifecycle, test.value, "")
		if err == nil {
			err = lifecycle.Validate()
		}
		got := fmt.Sprintf("%q %v", lifecycle.Verify.Args(), lifecycle.Semaphores)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s = %#v gives %s, want %s", test.argument, test.value, got, test.want)
		}
	}
}
