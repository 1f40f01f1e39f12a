// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"iter"
	"slices"
	"strings"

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

// IsTypo is stricter than [Sentence], for where a name that merely looks alike is no error:
// "rooot" and "prot" are typos of "root" and "port", but "host" and "gid" are none of "port" and "uid".
func IsTypo(given, name string) bool {
	plain := strings.NewReplacer("_", "", "-", "").Replace
	given, name = plain(strings.ToLower(given)), plain(strings.ToLower(name))
	length := max(len(given), len(name))
	switch levenshtein.Distance(given, name, nil) {
	case 0:
		return true
	case 1:
		return length > 3 || len(given) != len(name)
	case 2:
		return slices.Equal(slices.Sorted(slices.Values([]byte(given))), slices.Sorted(slices.Values([]byte(name))))
	}
	return false
}
