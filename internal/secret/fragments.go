package secret

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// fragment is how many bytes in a row a text may not share with a secret.
const fragment = 5

var word = regexp.MustCompile(`[^\s"'=:,;()<>\[\]{}]+`)

// ScrubParts is [Scrubber.ScrubOutput] for a command that was given a secret. It also hides
// parts of secrets, in any case and direction, and the words that are secrets too short to
// search for. Its cost grows with all that is known, so it is for failures.
func (s *Scrubber) ScrubParts(text string) string {
	text = s.ScrubOutput(text)
	s.mu.RLock()
	secrets := slices.Collect(maps.Keys(s.added))
	s.mu.RUnlock()

	folded := foldCase(text)
	places := map[string][]span{}
	for at := 0; at+fragment <= len(folded); at++ {
		part := folded[at : at+fragment]
		places[part] = append(places[part], span{at, at + fragment})
	}
	var found []span
	short := map[string]bool{}
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) < fragment {
			short[foldCase(secret)], short[reverse(foldCase(secret))] = true, true
		}
		if !s.isSimple(secret) {
			continue
		}
		for _, form := range []string{foldCase(secret), reverse(foldCase(secret))} {
			for at := 0; at+fragment <= len(form); at++ {
				found = append(found, places[form[at:at+fragment]]...)
				delete(places, form[at:at+fragment])
			}
		}
	}
	for _, at := range word.FindAllStringIndex(folded, -1) {
		if short[strings.TrimRight(folded[at[0]:at[1]], ".!?")] || short[folded[at[0]:at[1]]] {
			found = append(found, span{at[0], at[1]})
		}
	}
	return replace(text, found)
}

// isSimple is false for a text that was made of another secret, such as a command or a URL,
// and for a whole file. The parts of those are mostly ordinary words.
func (s *Scrubber) isSimple(secret string) bool {
	if len(secret) < fragment || len(secret) > longest || strings.Contains(secret, "\n") {
		return false
	}
	return !s.Holds(secret[1:]) && !s.Holds(secret[:len(secret)-1])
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
