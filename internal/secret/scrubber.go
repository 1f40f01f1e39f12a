package secret

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Texts outside these lengths are not searched for. A shorter one would match
// everywhere, and so give itself away. Marks still hide them where they are used.
const (
	shortest = 4
	longest  = 16 << 10
)

// Scrubber removes known secrets from text that marks cannot follow, such as
// what a command prints. The zero value knows none. It is not safe for
// concurrent use.
type Scrubber struct {
	known    map[string]bool
	replacer *strings.Replacer
}

// Add makes secrets known, also as they look when trimmed or quoted. None is ever
// forgotten: the old value of a rotated secret is still a secret.
func (s *Scrubber) Add(secrets ...string) {
	for _, text := range secrets {
		if len(text) > longest {
			continue
		}
		quoted := strconv.Quote(text)
		for _, form := range []string{text, strings.TrimSpace(text), quoted[1 : len(quoted)-1]} {
			if len(form) < shortest || s.known[form] {
				continue
			}
			if s.known == nil {
				s.known = map[string]bool{}
			}
			s.known[form], s.replacer = true, nil
		}
	}
}

// Scrub returns text with [Placeholder] for each known secret.
func (s *Scrubber) Scrub(text string) string {
	if len(s.known) == 0 || text == "" {
		return text
	}
	if s.replacer == nil {
		longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
		var pairs []string
		for _, secret := range slices.SortedFunc(maps.Keys(s.known), longestFirst) {
			pairs = append(pairs, secret, Placeholder)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}

// KnowsAny reports whether any secret has been added.
func (s *Scrubber) KnowsAny() bool { return len(s.known) > 0 }
