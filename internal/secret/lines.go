package secret

import (
	"slices"
	"strings"
)

// A hidden line that only one side has differs from all on the other, so that a diff
// still shows where a secret has changed.
const oldLine, newLine = "(old sensitive line)", "(new sensitive line)"

// Exposure says which lines of two texts may be shown at most.
type Exposure uint8

// The exposures.
const (
	// Unsuspected lines are those in which no secret is found.
	Unsuspected Exposure = iota
	// Public lines are known to have been made without any secret.
	Public
	// PublicChanges are the public lines that only one of the texts has.
	PublicChanges
)

// MaskLines hides what may be secret in two versions of a text, line for line. ok is
// false if that leaves nothing of the difference to see.
func (s *Scrubber) MaskLines(before, after string, exposure Exposure) (_, _ string, ok bool) {
	had, has := lineSet(before), lineSet(after)
	secret := s.secretLines(before, after)
	oldExposure := exposure
	for line := range secret {
		if had[line] != has[line] {
			// Any line that went may hold its forerunner, which this process need not know.
			oldExposure = max(exposure, Public)
		}
	}
	mask := func(text string, other map[string]bool, own Exposure, changed string) string {
		var out strings.Builder
		for whole := range strings.Lines(text) {
			line := chomp(whole)
			shown, placeholder := own, changed
			if other[line] {
				shown, placeholder = exposure, Placeholder
			}
			if secret[line] || shown == PublicChanges && other[line] || shown != Unsuspected && !s.wasPublic(line) {
				whole = placeholder + whole[len(line):]
			} else if !other[line] && strings.TrimSpace(line) != "" {
				ok = true
			}
			out.WriteString(whole)
		}
		return out.String()
	}
	before, after = mask(before, has, oldExposure, oldLine), mask(after, had, exposure, newLine)
	return before, after, ok
}

// secretLines searches whole texts, since a secret may span lines.
func (s *Scrubber) secretLines(texts ...string) map[string]bool {
	lines := map[string]bool{}
	for _, text := range texts {
		hit := make([]bool, len(text))
		for _, found := range s.find(text, inOutput) {
			for at := found.start; at < found.end; at++ {
				hit[at] = true
			}
		}
		at := 0
		for line := range strings.Lines(text) {
			if slices.Contains(hit[at:at+len(chomp(line))], true) {
				lines[chomp(line)] = true
			}
			at += len(line)
		}
	}
	return lines
}
