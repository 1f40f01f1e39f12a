package engine

import (
	"strings"
	"testing"

	"github.com/tend/tend/internal/secret"
)

func TestAPrivateDiffIsHiddenAndItsOverwrittenContentKept(t *testing.T) {
	var emitted, revealed Event
	p := &Program{scrubber: &secret.Scrubber{}, options: ProgramOptions{Emit: func(e Event) { emitted = e }, Reveal: func(e Event) { revealed = e }}}
	p.publish(Event{
		Changes:     []Diff{{Field: "content", Before: "root:$6$old\n", After: "root:$6$new\n", Text: true, Private: true}},
		Overwritten: []Overwritten{{Content: []byte("root:$6$old\n")}},
	})
	want := Diff{Field: "content", Before: secret.Placeholder, After: secret.Placeholder, Private: true}
	if emitted.Changes[0] != want || string(emitted.Overwritten[0].Content) != "root:$6$old\n" {
		t.Errorf("emitted %+v", emitted)
	}
	if got := revealed.Changes[0]; got.After != "root:$6$new\n" || got.Private {
		t.Errorf("revealed %+v", got)
	}
}

func TestAPrivateFileWithASecretShowsOnlyItsChangedPublicLines(t *testing.T) {
	s := &secret.Scrubber{}
	text := func(port, password string) string {
		return "key = written\nport = " + port + "\npassword = " + password + "\n"
	}
	s.AddMixed(text("80", "hunter2"), text("80", secret.Placeholder))
	s.AddMixed(text("81", "hunter2"), text("81", secret.Placeholder))
	got, _ := Diff{Before: text("80", "hunter2"), After: text("81", "hunter2"), Text: true, Private: true}.Scrub(s)
	if got.Before != "(sensitive)\nport = 80\n(sensitive)\n" || got.After != "(sensitive)\nport = 81\n(sensitive)\n" {
		t.Errorf("got %+v", got)
	}
}

func TestAnEventHasOnlyAnExcerptOfALargeText(t *testing.T) {
	same := strings.Repeat("line\n", 20_000)
	got, _ := Diff{Before: same + "old\n" + same, After: same + "new\n" + same, Text: true}.Scrub(&secret.Scrubber{})
	if want := "line\nline\nline\nnew\nline\nline\nline\n"; got.After != want || got.Skipped != 20_000-ContextLines {
		t.Errorf("got %.100q after %d lines", got.After, got.Skipped)
	}
}
