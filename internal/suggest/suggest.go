// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"iter"

	"github.com/agext/levenshtein"
)

// Sentence returns ` Did you mean "name"?` for the closest of the names, or
// nothing if none is close.
func Sentence(given string, names iter.Seq[string]) string {
	best, least := "", min(3, len(given)/2+2)
	for name := range names {
		if distance := levenshtein.Distance(given, name, nil); distance < least || distance == least && name < best {
			best, least = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}
