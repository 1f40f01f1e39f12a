package engine_test

import (
	"context"
	"testing"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func reloadOn(address string) option {
	return func(v *spec.Vertex) {
		v.After = append(v.After, spec.Edge{Address: address, Refresh: true, Reload: true})
	}
}

func TestFullRefreshWinsOverReloadAcrossRuns(t *testing.T) {
	onHost(t, func(h *host) {
		program := func(hard, soft string) []*spec.Vertex {
			return []*spec.Vertex{h.item("hard", hard), h.item("soft", soft), h.task("app", refreshOn("item.hard"), reloadOn("item.soft"))}
		}
		h.given(program("0", "0")...)
		for i, step := range []struct {
			hard, soft string
			err        error
			reloads    bool
		}{
			{"0", "1", nil, true},
			{"1", "1", nil, false},
			{"2", "2", nil, false},
			{"2", "3", errBroken, true},
			{"2", "3", errBroken, true}, // still owed, and still no more than that
			{"3", "3", errBroken, false},
			{"3", "4", nil, false}, // the full one has not been paid
			{"3", "5", nil, true},
		} {
			var got []bool
			h.on("run app", func(_ context.Context, run resource.Run) error {
				got = append(got, run.Cause().ReloadSuffices)
				return step.err
			})
			h.apply(program(step.hard, step.soft)...)
			if len(got) != 1 || got[0] != step.reloads {
				t.Fatalf("step %d: got %v, want one run with %t", i, got, step.reloads)
			}
		}
		h.wantList("keys", h.keys(journal.Notes), nil)
	})
}
