package terminal

import (
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 5000, time.UTC)

// printed returns what a printer writes to Out and to Err.
func printed(t *testing.T, options Options, events ...event.Event) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	options.Out, options.Err = &out, &errs
	emitAll(t, New(options), events...)
	return out.String(), errs.String()
}

func emitAll(t testing.TB, p *Printer, events ...event.Event) {
	t.Helper()
	for _, event := range events {
		event.Time = noon
		p.Emit(event)
	}
	must(t, p.Close())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// same ignores the newline that begins a raw literal.
func same(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func created(address string) event.Event {
	return event.Event{Type: event.Changed, Address: address, Cause: "start", Changes: []resource.Diff{
		{Field: "state", Before: "absent", After: "present"},
		{Field: "content", After: "hello\n", Text: true},
		{Field: "mode", After: "0644"},
	}}
}

func converged(s event.Summary) event.Event {
	return event.Event{Type: event.Converged, Summary: s}
}
