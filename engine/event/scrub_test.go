package event

import (
	"strings"
	"testing"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/secret"
)

func TestAPrivateFileWithASecretShowsOnlyItsChangedPublicLines(t *testing.T) {
	s := &secret.Scrubber{}
	text := func(port, password string) string {
		return "key = written\nport = " + port + "\npassword = " + password + "\n"
	}
	s.AddMixed(text("80", "hunter2"), text("80", secret.Placeholder))
	s.AddMixed(text("81", "hunter2"), text("81", secret.Placeholder))
	got, _ := ScrubDiff(resource.Diff{Before: text("80", "hunter2"), After: text("81", "hunter2"), Text: true, Private: true}, s)
	if got.Before != "(sensitive)\nport = 80\n(sensitive)\n" || got.After != "(sensitive)\nport = 81\n(sensitive)\n" {
		t.Errorf("got %+v", got)
	}
}

func TestAnEventHasOnlyAnExcerptOfALargeText(t *testing.T) {
	same := strings.Repeat("line\n", 20_000)
	got, _ := ScrubDiff(resource.Diff{Before: same + "old\n" + same, After: same + "new\n" + same, Text: true}, &secret.Scrubber{})
	if want := "line\nline\nline\nnew\nline\nline\nline\n"; got.After != want || got.Skipped != 20_000-resource.ContextLines {
		t.Errorf("got %.100q after %d lines", got.After, got.Skipped)
	}
}
