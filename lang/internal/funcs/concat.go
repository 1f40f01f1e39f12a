package funcs

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// concat gives a list if all arguments are lists that can share a type, else a tuple.
func concat(args []cty.Value) (cty.Value, error) {
	if err := checkNotNull(args...); err != nil {
		return cty.NilVal, err
	}
	sensitive, total := slices.ContainsFunc(args, cty.Value.IsMarked), 0
	for i, arg := range args {
		if ty := arg.Type(); ty != anyType && !isOrdered(ty) {
			return cty.NilVal, argError{i, safef("must be a list, not %s", ty.FriendlyName())}
		}
		args[i], _ = arg.Unmark()
		if arg.IsKnown() {
			total += args[i].LengthInt()
		}
	}
	switch {
	case total > maxElements:
		return cty.NilVal, errTooMany
	case !all(args, cty.Value.IsKnown):
		return markIf(cty.DynamicVal, sensitive), nil
	}
	if lists := slices.Clone(args); all(typesOf(lists), cty.Type.IsListType) && convertAll(lists, anyType) {
		return markIf(listOf(lists[0].Type().ElementType(), elementsOf(lists)), sensitive), nil
	}
	return markIf(cty.TupleVal(elementsOf(args)), sensitive), nil
}

func elementsOf(lists []cty.Value) (elements []cty.Value) {
	for _, list := range lists {
		elements = append(elements, list.AsValueSlice()...)
	}
	return elements
}

func flatten(args []cty.Value) (cty.Value, error) {
	if err := checkKind(args[0], isSequence, "a list or set"); err != nil {
		return cty.NilVal, err
	}
	var f flattener
	f.add(args[0])
	switch {
	case len(f.flat) > maxElements:
		return cty.NilVal, errTooMany
	case f.unknown:
		return markIf(cty.DynamicVal, args[0].ContainsMarked()), nil
	}
	return markIf(cty.TupleVal(f.flat), f.sensitive), nil
}

type flattener struct {
	flat               []cty.Value
	unknown, sensitive bool // of some list, so of the result's shape
}

func (f *flattener) add(v cty.Value) {
	if v.IsNull() || !isSequence(v.Type()) && v.Type() != anyType {
		f.flat = append(f.flat, v)
		return
	}
	list, marks := v.Unmark()
	f.sensitive = f.sensitive || len(marks) > 0
	if !list.IsKnown() || !list.Length().IsKnown() {
		f.unknown = true
		return
	}
	for _, element := range list.Elements() {
		f.add(element)
		if len(f.flat) > maxElements {
			return
		}
	}
}
