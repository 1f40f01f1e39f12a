package event

import (
	"slices"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/secret"
)

// ScrubMessages returns the event with no secret in its errors, warnings and notes.
func (e Event) ScrubMessages(s *secret.Scrubber) Event {
	e.Message, e.Step.Item, e.Step.Detail = s.Scrub(e.Message), s.Scrub(e.Step.Item), s.Scrub(e.Step.Detail)
	e.Notes = slices.Clone(e.Notes)
	for i, note := range e.Notes {
		e.Notes[i] = s.Scrub(note)
	}
	e.Diagnostics = slices.Clone(e.Diagnostics).Scrub(s)
	return e
}

// maxWholeText is the size past which an event carries only an excerpt of a text.
const maxWholeText = 64 << 10

// ScrubDiff returns what may be shown of a difference, and whether it held a secret.
func ScrubDiff(d resource.Diff, s *secret.Scrubber) (_ resource.Diff, hadSecret bool) {
	d.Item = s.Scrub(d.Item)
	if len(d.Before)+len(d.After) > maxWholeText {
		d = d.Excerpt()
	}
	hadSecret = d.Sensitive || d.Before == secret.Placeholder || s.Scrub(d.Before) != d.Before || s.Scrub(d.After) != d.After
	if !hadSecret && !d.Private {
		return d, false
	}
	exposure := secret.Unsuspected
	if d.Private {
		exposure = secret.PublicChanges
	} else if d.Sensitive {
		exposure = secret.Public
	}
	if hadSecret && d.Text && d.Before != "" && d.After != "" {
		before, after, ok := s.MaskLines(d.Before, d.After, exposure)
		if ok {
			d.Before, d.After, d.Sensitive = before, after, false
			return d, true
		}
	}
	// Where one side holds a secret, the other may hold its forerunner.
	return resource.Diff{Field: d.Field, Item: d.Item, Before: secret.Placeholder, After: secret.Placeholder, Private: !hadSecret}, hadSecret
}
