package funcs

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/internal/secret"
)

func conversionEntries() []entry {
	return []entry{
		{"tobool(value)", `A bool, from a bool or from "true" or "false".`, to(cty.Bool)},
		{"tolist(value)", "A list whose elements all have one type.", to(anyList)},
		{"tomap(value)", "A map whose values all have one type.", to(anyMap)},
		{"tonumber(value)", "A number, from a number or its decimal text.", to(cty.Number)},
		{"toset(value)", "A set: no order of its own, and no repeats.", to(anySet)},
		{"tostring(value)", "A string, from a string, number or bool.", to(cty.String)},
	}
}

func to(want cty.Type) builtin {
	return raw(func(args []cty.Value) (cty.Value, error) {
		converted, err := Convert(args[0], want)
		if err == nil {
			return converted, CheckMagnitude(converted)
		}
		given := args[0].Type().FriendlyName()
		if plain, _ := args[0].Unmark(); isPlainString(plain) {
			given = fmt.Sprintf("%.80q", plain.AsString())
		}
		return cty.NilVal, argError{0, fmt.Errorf("cannot convert %s to %s: %w", given, want.FriendlyNameForConstraint(), err)}
	})
}

func secretEntries() []entry {
	return []entry{
		{"issensitive(value)", "Whether the value as a whole is sensitive.", raw(isSensitive)},
		{"nonsensitive(value)", "The value, no longer hidden. Sensitive parts within it stay so.", raw(nonsensitive)},
		{"sensitive(value)", "The value, hidden wherever it or anything made from it would be shown.", raw(sensitive)},
	}
}

func sensitive(args []cty.Value) (cty.Value, error) { return args[0].Mark(secret.Mark), nil }

func nonsensitive(args []cty.Value) (cty.Value, error) {
	plain, marks := args[0].Unmark()
	delete(marks, secret.Mark)
	return plain.WithMarks(marks), nil
}

func isSensitive(args []cty.Value) (cty.Value, error) {
	marked := args[0].HasMark(secret.Mark)
	if !marked && !args[0].IsKnown() {
		return unknown(cty.Bool), nil // it may turn out to be
	}
	return cty.BoolVal(marked), nil
}
