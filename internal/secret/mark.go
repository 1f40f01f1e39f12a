// Package secret marks sensitive values and keeps them out of text.
package secret

import "github.com/zclconf/go-cty/cty"

type mark struct{}

// Mark is the cty mark that every sensitive value carries.
var Mark = mark{}

// Placeholder stands wherever a sensitive value would have been shown.
const Placeholder = "(sensitive)"

// Strings returns the text of every string and number in v that is marked, or
// lies within something marked.
func Strings(v cty.Value) []string {
	if !v.ContainsMarked() {
		return nil
	}
	return collect(nil, v, false)
}

func collect(found []string, v cty.Value, within bool) []string {
	within = within || v.IsMarked()
	v, _ = v.Unmark()
	switch {
	case !v.IsKnown() || v.IsNull():
	case v.CanIterateElements():
		for _, element := range v.Elements() {
			found = collect(found, element, within)
		}
	case within && v.Type() == cty.String:
		found = append(found, v.AsString())
	case within && v.Type() == cty.Number:
		found = append(found, v.AsBigFloat().Text('f', -1))
	}
	return found
}
