package lines

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A Clash is a rule that would change the lines which another wants, by their indexes.
type Clash struct{ Rule, Other int }

// Clashes finds the rules that would undo each other in one file. Each is tried only on the
// wanted lines that hold one of its clues, so thousands of rules cost no more than their sum.
func Clashes(rules []Rule) (clashes []Clash) {
	wanted := make([]string, len(rules))
	for i, r := range rules {
		wanted[i] = Join(r.Want)
	}
	index := newClueIndex(wanted)
	for i, r := range rules {
		for _, other := range index.candidates(r) {
			if other != i && r.undoes(rules[other]) {
				clashes = append(clashes, Clash{i, other})
				break
			}
		}
	}
	return clashes
}

func (r Rule) undoes(other Rule) bool {
	found, err := r.Find(other.Want)
	switch {
	case err != nil:
		return true
	case len(found) == 0, r.AnyCopy:
		return false
	}
	return len(found) != len(other.Want) || !r.Holds(other.Want)
}

// literalOf returns the longest text that every match of a valid pattern holds.
func literalOf(pattern string) string {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return ""
	}
	return longestLiteral(parsed)
}

func longestLiteral(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(string(re.Rune), utf8.RuneError) { // which matches any invalid byte
			return string(re.Rune)
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range re.Sub {
			if literal := longestLiteral(part); len(literal) > len(longest) {
				longest = literal
			}
		}
	}
	return longest
}
