package funcs

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func setEntries() []entry {
	return []entry{
		{"setintersection(set, others...)", "The elements that are in every set.", setOperation(intersection)},
		{"setproduct(a, b, others...)", "Every way to take one element of each. A list if all are lists, else a set.", raw(setProduct)},
		{"setsubtract(set, unwanted)", "The elements of the first set that are not in the second.", setOperation(difference)},
		{"setsymmetricdifference(set, others...)", "The elements that are in one of two sets but not in both.", setOperation(symmetricDifference)},
		{"setunion(set, others...)", "The elements that are in any of the sets.", setOperation(union)},
	}
}

// setOperation works on lists, which may have repeats, and makes a set only of
// the result. go-cty's operations sort each operand a dozen times.
func setOperation(combine func(a, b []cty.Value) []cty.Value) builtin {
	return strict(anySet, func(lists []cty.Value) (cty.Value, error) {
		listType := anyList
		// An empty tuple says nothing of the type.
		if types := slices.DeleteFunc(typesOf(lists), anyList.Equals); len(types) > 0 {
			listType = unify(types)
		}
		if listType == cty.NilType || !convertAll(lists, listType) {
			return cty.NilVal, safef("the sets' elements must all have the same type")
		}
		elements := lists[0].AsValueSlice()
		for _, list := range lists[1:] {
			elements = combine(elements, list.AsValueSlice())
		}
		if len(elements) == 0 {
			return cty.SetValEmpty(listType.ElementType()), nil
		}
		return cty.SetVal(elements), nil
	}, anyList)
}

func union(a, b []cty.Value) []cty.Value { return append(a, b...) }

func difference(a, b []cty.Value) []cty.Value {
	return slices.DeleteFunc(slices.Clone(a), newValueSet(b).has)
}

func intersection(a, b []cty.Value) []cty.Value { return difference(a, difference(a, b)) }

func symmetricDifference(a, b []cty.Value) []cty.Value {
	return union(difference(a, b), difference(b, a))
}

func setProduct(args []cty.Value) (cty.Value, error) {
	size := 1.0
	for i, arg := range args {
		plain, _ := arg.Unmark()
		if !plain.IsKnown() || plain.IsNull() || !isSequence(plain.Type()) {
			size = 0 // there will be no product
			continue
		}
		size *= float64(plain.LengthInt())
		// go-cty would make a tuple into a list itself, in quadratic time.
		if list, err := Convert(arg, anyList); err == nil && plain.Type().IsTupleType() {
			args[i] = list
		}
	}
	if size > maxElements {
		return cty.NilVal, errTooMany
	}
	if size*float64(len(args)) > maxProductMembers {
		return cty.NilVal, safef("the result's elements would have more than the limit of %d members in all", maxProductMembers)
	}
	return std(stdlib.SetProductFunc).call(args)
}

// maxProductMembers stops a product that is wide as well as long.
const maxProductMembers = 20 * maxElements

// A valueSet holds known, unmarked values of one type. It is cty.ValueSet with
// an add that tells whether the value is new, for one hash instead of two.
type valueSet map[int][]cty.Value

func newValueSet(values []cty.Value) valueSet {
	s := make(valueSet, len(values))
	for _, v := range values {
		s.add(v)
	}
	return s
}

func (s valueSet) has(v cty.Value) bool { return slices.ContainsFunc(s[v.Hash()], v.RawEquals) }

func (s valueSet) add(v cty.Value) (isNew bool) {
	hash := v.Hash()
	if slices.ContainsFunc(s[hash], v.RawEquals) {
		return false
	}
	s[hash] = append(s[hash], v)
	return true
}
