package funcs

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func setEntries() []entry {
	return []entry{
		{"setintersection(set, others...)", "The elements that are in every set.", std(stdlib.SetIntersectionFunc)},
		{"setproduct(a, b, others...)", "Every way to take one element of each. A list if all are lists, else a set.", raw(setProduct)},
		{"setsubtract(set, unwanted)", "The elements of the first set that are not in the second.", std(stdlib.SetSubtractFunc)},
		{"setsymmetricdifference(set, others...)", "The elements that are in one of two sets but not in both.", std(stdlib.SetSymmetricDifferenceFunc)},
		{"setunion(set, others...)", "The elements that are in any of the sets.", std(stdlib.SetUnionFunc)},
	}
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
