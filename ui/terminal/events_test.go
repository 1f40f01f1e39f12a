package terminal

import (
	"strings"
	"testing"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func TestPlan(t *testing.T) {
	out, errs := printed(t, Options{Mode: Plan},
		event.Event{Type: event.Loaded},
		event.Event{Type: event.Planned, Address: "file.site", Cause: "start", Changes: []resource.Diff{
			{Field: "mode", Before: "0600", After: "0644"},
			{Field: "content", Before: "(sensitive)", After: "(sensitive)"},
			{Field: "owner", Item: "a/b", Before: "root", After: "www"},
		}},
		event.Event{Type: event.Planned, Address: "exec.load", Cause: "refresh", Source: "file.site"},
		event.Event{Type: event.Planned, Address: "file.log", Unknown: true, Source: "exec.load"},
		event.Event{Type: event.Planned, Address: "file.old", Cause: "removed"},
		event.Event{Type: event.Unmanaged, Address: "file.kept", Cause: "removed"},
		converged(event.Summary{Resources: 10, Planned: 3, Unknown: 1, Unmanaged: 1}))
	same(t, errs, "")
	same(t, out, `
~ file.site: would change
    mode: 0600 -> 0644
    content: (sensitive)
    owner a/b: root -> www
~ exec.load: would change (refreshed by file.site)
? file.log: unknown until exec.load has changed
- file.old: would be reverted (it left the program)
= file.kept: unmanaged, and kept as it is
Plan: 3 to change, 1 unknown, 7 unchanged, 1 unmanaged.
`)
}

var troubled = []event.Event{
	created("file.a"),
	{Type: event.Failed, Address: "exec.b", Cause: "start", Message: "exit status 1\nno such thing\n"},
	{Type: event.Blocked, Address: "file.c", Cause: "dependency", Source: "exec.b", Message: "blocked by exec.b, which failed"},
	{Type: event.Warning, Address: "file.a", Message: "it is flapping"},
	converged(event.Summary{Resources: 3, Changed: 1, Failed: 1, Blocked: 1}),
}

const (
	troubledChange = `+ file.a: created
    content:
      +hello
    mode: 0644
`
	troubledErrors = `! exec.b: failed: exit status 1
    no such thing
! file.c: blocked by exec.b, which failed
Warning: file.a: it is flapping
`
	troubledSummary = "Converged: 3 resources, 1 changed, 1 failed, 1 blocked.\n"
)

func TestTroubleGoesToErr(t *testing.T) {
	out, errs := printed(t, Options{Mode: Apply}, troubled...)
	same(t, out, troubledChange+troubledSummary)
	same(t, errs, troubledErrors)
}

func TestOrderHoldsAcrossStreams(t *testing.T) {
	var both strings.Builder
	emitAll(t, New(Options{Mode: Apply, Out: &both, Err: &both}), troubled...)
	same(t, both.String(), troubledChange+troubledErrors+troubledSummary)
}

func TestAgentTellsTimeAndCause(t *testing.T) {
	out, errs := printed(t, Options{Mode: Run},
		event.Event{Type: event.Loaded, Summary: event.Summary{Resources: 1}},
		event.Event{Type: event.Changed, Address: "file.a", Cause: "drift", Notes: []string{"written in place"}},
		event.Event{Type: event.LoadFailed, Diagnostics: spec.Diagnostics{{Summary: "Bad"}}})
	same(t, out, `
2030-01-02T12:00:00Z Loaded 1 resource.
2030-01-02T12:00:00Z ~ file.a: changed (drift)
    written in place
`)
	same(t, errs, "2030-01-02T12:00:00Z The program has 1 error.\nError: Bad\n")
}

func TestSummaries(t *testing.T) {
	for want, c := range map[string]struct {
		Mode
		event.Summary
	}{
		"No changes.": {Plan, event.Summary{Resources: 2}},
		"Plan: 0 to change, 1 unchanged, 1 failed.":                          {Plan, event.Summary{Resources: 2, Failed: 1}},
		"Reverted: 2 resources, 0 failed, 0 blocked.":                        {Revert, event.Summary{Reverted: 2}},
		"Converged: 1 resource, 0 changed, 0 failed, 0 blocked, 2 reverted.": {Apply, event.Summary{Resources: 1, Reverted: 2}},
	} {
		out, _ := printed(t, Options{Mode: c.Mode}, converged(c.Summary))
		same(t, out, want+"\n")
	}
}

func TestText(t *testing.T) {
	same(t, Text("a\tb\n\r\x00\x1b[2J\x7f\u009b\u202e\xff\ufffd é世"), "a\tb\n"+`\r\x00\x1b[2J\x7f\u009b\u202e\xff`+"\ufffd é世")
}

func TestNoTextArrivesRaw(t *testing.T) {
	const raw = "x\x1b\u009b\u202e\r\xff\nforged"
	types := []event.Type{event.LoadFailed, event.Planned, event.Changed, event.Failed, event.Blocked, event.Warning}
	for _, kind := range types {
		event := event.Event{
			Type: kind, Address: raw, Cause: "refresh", Source: raw, Unknown: kind == event.Planned, Notes: []string{raw}, Message: raw,
			Changes:     []resource.Diff{{Field: raw, Item: raw, Before: raw, After: raw}, {Before: raw, After: raw + raw, Text: true}},
			Diagnostics: spec.Diagnostics{{Summary: raw, Detail: raw, Address: raw, Excerpt: raw, Place: spec.Place{File: raw}}},
		}
		for _, json := range []bool{false, true} {
			out, errs := printed(t, Options{Mode: Run, JSON: json}, event)
			if all := out + errs; Text(all) != all || strings.Contains(all, "\nforged") {
				t.Errorf("%s gave %q", kind, all)
			}
		}
	}
}
