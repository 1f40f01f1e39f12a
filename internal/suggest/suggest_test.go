package suggest

import (
	"slices"
	"testing"
)

func TestSentence(t *testing.T) {
	names := []string{"mode", "content", "node", "path", "größe"}
	for given, want := range map[string]string{
		"contnet": ` Did you mean "content"?`,
		"pth":     ` Did you mean "path"?`,
		"code":    ` Did you mean "mode"?`, // a tie goes the same way in any order
		"grösse":  ` Did you mean "größe"?`,
		"owner":   "",
		"x":       "",
		"":        "",
	} {
		for range 2 {
			slices.Reverse(names)
			if got := Sentence(given, slices.Values(names)); got != want {
				t.Errorf("Sentence(%q) = %q, want %q", given, got, want)
			}
		}
	}
}
