package secret

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// A text below these lengths would match everywhere, and so give itself away.
// Marks still hide it where it is used.
const shortest, shortestLine = 4, 8

// Process knows the secrets of all the programs that this process has loaded. Whatever
// leaves the process passes through it.
var Process = &Scrubber{}

// Scrubber removes known secrets from text that marks cannot follow, such as what a
// command prints. The zero value knows none. It is safe for concurrent use.
type Scrubber struct {
	mu sync.RWMutex
	// added has the blank of each text, as in [Scrubber.AddMixed].
	added map[string]string
	index index
	// public are the lines of sensitive texts that no secret went into.
	public map[string]bool
	// former is what earlier processes knew, by the salt of each [Memory].
	former map[salt]*former
}

// Add makes secrets known. None is ever forgotten: the old value of a rotated secret
// is still a secret.
func (s *Scrubber) Add(secrets ...string) {
	for _, text := range secrets {
		s.AddMixed(text, "")
	}
}

// AddMixed is Add for a text of which only parts are secret, such as a file with a
// password. blank is that text as it would be with [Placeholder] for each secret.
func (s *Scrubber) AddMixed(text, blank string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(text, blank)
}

func (s *Scrubber) add(text, blank string) {
	if _, known := s.added[text]; known {
		return
	}
	if s.added == nil {
		s.added, s.public = map[string]string{}, map[string]bool{}
	}
	s.added[text] = blank
	if blank != "" {
		s.addLines(text, blank)
		return
	}
	for _, form := range forms(text) {
		s.index.add(form, everywhere, shortest)
	}
	for line := range strings.Lines(text) {
		s.index.add(strings.TrimSpace(line), inOutput, shortestLine)
	}
}

func (s *Scrubber) addLines(text, blank string) {
	inText, inBlank := lineSet(text), lineSet(blank)
	patterns := slices.DeleteFunc(strings.Split(blank, "\n"), func(line string) bool { return inText[line] })
	least := shortestLine
	if len(inText) == 1 {
		least = shortest
	}
	for line := range strings.Lines(text) {
		line = chomp(line)
		if inBlank[line] {
			s.public[line] = true
			continue
		}
		for _, form := range forms(strings.TrimSpace(line)) {
			s.index.add(form, everywhere, least)
		}
		if len(patterns) > 0 {
			for _, part := range filledIn(line, patterns[0]) {
				s.add(part, "")
			}
			patterns = patterns[1:]
		}
	}
}

// filledIn returns what a line has in the places of a pattern's placeholders, if it fits.
// Such a part may be a secret that is known in no other way, as a field of a secret JSON is.
func filledIn(line, pattern string) (parts []string) {
	around := strings.Split(pattern, Placeholder)
	line, starts := strings.CutPrefix(line, around[0])
	line, ends := strings.CutSuffix(line, around[len(around)-1])
	if len(around) == 1 || !starts || !ends {
		return nil
	}
	for _, between := range around[1 : len(around)-1] {
		part, rest, found := strings.Cut(line, between)
		if !found {
			return nil
		}
		parts, line = append(parts, part), rest
	}
	return append(parts, line)
}

func chomp(line string) string { return strings.TrimSuffix(line, "\n") }

func lineSet(text string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(text) {
		set[chomp(line)] = true
	}
	return set
}

// Scrub returns text with [Placeholder] for each secret, also an escaped or encoded one.
func (s *Scrubber) Scrub(text string) string { return replace(text, s.find(text, everywhere)) }

// ScrubOutput also replaces the single lines of secrets, since a command that
// checks a file quotes the line it objects to. Most such lines are no secret in
// themselves, so other text is spared this.
func (s *Scrubber) ScrubOutput(text string) string { return replace(text, s.find(text, inOutput)) }

// Holds reports whether text has a secret that this process was given, as opposed to
// one that only a [Memory] knows.
func (s *Scrubber) Holds(text string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.index.find(text, everywhere) != nil
}

// Count returns how many secrets have been added.
func (s *Scrubber) Count() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.added)
}

func (s *Scrubber) find(text string, where reach) []span {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(text) < shortest || len(s.added)+len(s.former) == 0 {
		return nil
	}
	plain := func(text string) []span {
		found := s.index.find(text, where)
		for _, f := range s.former {
			found = append(found, f.find(text, where)...)
		}
		return found
	}
	return append(plain(text), findInBase64(text, plain)...)
}

// A span is the bytes from start up to end.
type span struct{ start, end int }

// replace gives one placeholder for spans that overlap, so that no part of either shows.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	// A secret may be a part of the placeholder, and a text may be scrubbed twice.
	for at := 0; strings.Contains(text[at:], Placeholder); {
		at += strings.Index(text[at:], Placeholder) + len(Placeholder)
		spans = append(spans, span{at - len(Placeholder), at})
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.start > done {
			out.WriteString(text[done:s.start])
			out.WriteString(Placeholder)
		}
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}
