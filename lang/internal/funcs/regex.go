package funcs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// patterns spares a compilation per instance; go-cty's functions do two.
var patterns cache[string, *regexp.Regexp]

func compile(pattern string) (*regexp.Regexp, error) {
	return patterns.get(pattern, len(pattern), func() (*regexp.Regexp, error) { return regexp.Compile(pattern) })
}

// A matcher gives matches the shape that its groups call for.
type matcher struct {
	*regexp.Regexp
	names []string // of the groups; all empty, or none
}

func newMatcher(pattern cty.Value) (matcher, error) {
	re, err := compile(pattern.AsString())
	if err != nil {
		return matcher{}, argError{0, err}
	}
	names := re.SubexpNames()[1:]
	if slices.Contains(names, "") && strings.Join(names, "") != "" {
		return matcher{}, argError{0, safef("must not mix named and unnamed groups")}
	}
	return matcher{re, names}, nil
}

// value gives null for a group that took no part in the match.
func (m matcher) value(s string, bounds []int) cty.Value {
	if len(m.names) == 0 {
		return cty.StringVal(s[bounds[0]:bounds[1]])
	}
	groups := make([]cty.Value, len(m.names))
	for i := range groups {
		groups[i] = cty.NullVal(cty.String)
		if start, end := bounds[2*i+2], bounds[2*i+3]; start >= 0 {
			groups[i] = cty.StringVal(s[start:end])
		}
	}
	if m.names[0] == "" {
		return cty.TupleVal(groups)
	}
	named := make(map[string]cty.Value, len(groups))
	for i, name := range m.names {
		named[name] = groups[i]
	}
	return cty.ObjectVal(named)
}

func regex(args []cty.Value) (cty.Value, error) {
	m, err := newMatcher(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	bounds := m.FindStringSubmatchIndex(args[1].AsString())
	if bounds == nil {
		return cty.NilVal, safef("the pattern does not match any part of the text")
	}
	return m.value(args[1].AsString(), bounds), nil
}

func regexAll(args []cty.Value) (cty.Value, error) {
	m, err := newMatcher(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	s := args[1].AsString()
	found := m.FindAllStringSubmatchIndex(s, maxElements+1)
	if len(found) > maxElements {
		return cty.NilVal, errTooMany
	}
	matches := make([]cty.Value, len(found))
	for i, bounds := range found {
		matches[i] = m.value(s, bounds)
	}
	emptyMatch := m.value("", make([]int, 2*len(m.names)+2))
	return listOf(emptyMatch.Type(), matches), nil
}

func regexReplace(args []cty.Value) (cty.Value, error) {
	return replaceMatches(args[0].AsString(), args[1].AsString(), args[2].AsString())
}

func replaceMatches(s, pattern, replacement string) (cty.Value, error) {
	re, err := compile(pattern)
	if err != nil {
		return cty.NilVal, argError{1, err}
	}
	// No reference to a group can stand for more than its whole match.
	references := float64(strings.Count(replacement, "$"))
	bound := func(matches, matched int) float64 {
		return float64(len(s)-matched) + float64(matches)*float64(len(replacement)) + float64(matched)*references
	}
	if checkLength(bound(len(s)+1, len(s))+float64(len(s))) != nil {
		if err := checkLength(bound(countMatches(re, s))); err != nil {
			return cty.NilVal, err
		}
	}
	return cty.StringVal(re.ReplaceAllString(s, replacement)), nil
}

func countMatches(re *regexp.Regexp, s string) (matches, bytes int) {
	rest := re.ReplaceAllStringFunc(s, func(string) string {
		matches++
		return ""
	})
	return matches, len(s) - len(rest)
}
