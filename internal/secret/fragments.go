package secret

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// These say how many bytes in a row a text may not share with a secret. A whole file that is
// secret is mostly ordinary words, so it gets the larger number.
const fragment, fileFragment = 5, 8

var word = regexp.MustCompile(`[^\s"'=:,;()<>\[\]{}]+`)

// ScrubParts is [Scrubber.ScrubOutput] for a command that was given a secret. It also hides
// parts of secrets, in any case and direction, and the words that are secrets too short to
// search for. Its cost grows with all that is known, so it is for failures.
func (s *Scrubber) ScrubParts(text string) string {
	text = s.ScrubOutput(text)
	s.mu.RLock()
	secrets := maps.Clone(s.added)
	s.mu.RUnlock()

	folded := foldCase(text)
	places := map[string][]span{}
	for _, size := range []int{fragment, fileFragment} {
		for at := 0; at+size <= len(folded); at++ {
			if part := folded[at : at+size]; part == strings.TrimSpace(part) {
				places[part] = append(places[part], span{at, at + size})
			}
		}
	}
	var found []span
	short := map[string]bool{}
	for secret, blank := range secrets {
		secret, blank = foldCase(strings.TrimSpace(secret)), foldCase(blank)
		if len(secret) < fragment {
			short[secret], short[reverse(secret)] = true, true
		}
		found = append(found, takeShared(places, secret, blank)...)
		found = append(found, takeShared(places, reverse(secret), reverse(blank))...)
	}
	for _, at := range word.FindAllStringIndex(folded, -1) {
		if short[strings.TrimRight(folded[at[0]:at[1]], ".!?")] || short[folded[at[0]:at[1]]] {
			found = append(found, span{at[0], at[1]})
		}
	}
	return replace(text, found)
}

// takeShared removes from places the fragments that a secret has and its blank does not.
func takeShared(places map[string][]span, secret, blank string) (found []span) {
	size := fragment
	if blank == "" && (len(secret) > longest || strings.Contains(secret, "\n")) {
		size = fileFragment
	}
	public := map[string]bool{}
	for at := 0; at+size <= len(secret); at++ {
		part := secret[at : at+size]
		if places[part] == nil || public[part] {
			continue
		}
		if strings.Contains(blank, part) {
			public[part] = true // so that a long blank is searched only once for it
			continue
		}
		found = append(found, places[part]...)
		delete(places, part)
	}
	return found
}

// foldCase keeps each byte in its place, which [strings.ToLower] does not.
func foldCase(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

func reverse(text string) string {
	bytes := []byte(text)
	slices.Reverse(bytes)
	return string(bytes)
}
