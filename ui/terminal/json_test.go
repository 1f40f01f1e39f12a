package terminal

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func TestJSONEvents(t *testing.T) {
	out, errs := printed(t, Options{Mode: Apply, JSON: true}, slices.Concat([]event.Event{
		{Type: event.Loaded, Summary: event.Summary{Resources: 3}},
		{Type: event.Planned, Address: `file.a["<&>"]`, Cause: "start", Unknown: true, Source: "exec.b"},
		{Type: event.Reverted, Address: "file.d", Cause: "removed", Notes: []string{"a", "b"}, Changes: []resource.Diff{{Field: "f", Item: "i"}}},
	}, troubled)...)
	same(t, errs, "Warning: file.a: it is flapping\n")
	same(t, strings.ReplaceAll(out, `{"time":"2030-01-02T12:00:00.000005Z",`, "{"), `
{"event":"loaded","resources":3}
{"event":"planned","address":"file.a[\"<&>\"]","cause":"start","source":"exec.b","changes":[],"unknown":true,"message":"unknown until exec.b has changed"}
{"event":"reverted","address":"file.d","cause":"removed","changes":[{"field":"f","item":"i","before":"","after":""}],"notes":["a","b"]}
{"event":"changed","address":"file.a","cause":"start","changes":[{"field":"state","before":"absent","after":"present"},{"field":"content","before":"","after":"hello\n"},{"field":"mode","before":"","after":"0644"}]}
{"event":"failed","address":"exec.b","cause":"start","error":"exit status 1\nno such thing\n"}
{"event":"blocked","address":"file.c","cause":"dependency","source":"exec.b","error":"blocked by exec.b, which failed"}
{"event":"warning","address":"file.a","message":"it is flapping"}
{"event":"converged","resources":3,"changed":1,"failed":1,"blocked":1,"planned":0,"unknown":0,"reverted":0,"unmanaged":0}
`)
}

func TestChangedDependsOnTheMode(t *testing.T) {
	for mode, want := range map[Mode]string{Plan: `"changed":4,`, Apply: `"changed":3,`} {
		out, _ := printed(t, Options{Mode: mode, JSON: true}, converged(event.Summary{Changed: 1, Reverted: 2, Planned: 4}))
		if !strings.Contains(out, want) {
			t.Errorf("%s lacks %s", out, want)
		}
	}
}

func TestLoadFailedMatchesDiagnosticsJSON(t *testing.T) {
	problems := spec.Diagnostics{
		{Summary: "Bad", Detail: "Very.", Address: "file.a", Place: spec.Place{File: "/a.hcl", Line: 2, Column: 3}, Excerpt: "a = b"},
		{Summary: "Worse"},
	}
	want, err := json.Marshal(DiagnosticsJSON(problems))
	must(t, err)
	out, errs := printed(t, Options{JSON: true}, event.Event{Type: event.LoadFailed, Diagnostics: problems})
	if !strings.HasSuffix(out, `"diagnostics":`+string(want)+"}\n") || !strings.HasPrefix(errs, "Error: Bad\n") {
		t.Errorf("got %s and %s", out, errs)
	}
	if DiagnosticsJSON(nil) == nil {
		t.Error("no diagnostics gave nil")
	}
}

func TestAnyStringSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		var j jsonLine
		j.quote(text)
		var got string
		if err := json.Unmarshal(j, &got); err != nil || got != string([]rune(text)) {
			t.Fatalf("%s gave %q, %v", j, got, err)
		}
	})
}
