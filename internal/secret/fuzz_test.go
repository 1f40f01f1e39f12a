package secret

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzScrubber(f *testing.F) {
	f.Add("hunter2\n", "hunter", "the word is ")
	f.Add("first line\nsecond \"line\"", "line\nsec", "")
	f.Fuzz(func(t *testing.T, secret, other, around string) {
		if len(secret) < shortest || len(secret) > 4096 || strings.ContainsAny(secret, Placeholder[:1]+Placeholder[len(Placeholder)-1:]) || strings.Contains(Placeholder, secret) {
			return // the placeholder itself could spell those
		}
		var s Scrubber
		s.Add(secret, other)
		text := around + secret + around + strconv.Quote(secret) + other
		for _, scrubbed := range []string{s.Scrub(text), s.ScrubOutput(text)} {
			if strings.Contains(scrubbed, secret) {
				t.Fatalf("it shows in %q", scrubbed)
			}
		}
	})
}
