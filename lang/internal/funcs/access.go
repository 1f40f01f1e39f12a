package funcs

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// Programs call these once per instance on one large collection, so none
// looks at more of it than its answer needs.

// checkKind checks a first argument. It passes one whose type is not known yet.
func checkKind(v cty.Value, fits func(cty.Type) bool, kind string) error {
	if err := checkNotNull(v); err != nil {
		return err
	}
	if ty := v.Type(); ty != anyType && !fits(ty) {
		return argError{0, safef("must be %s, not %s", kind, ty.FriendlyName())}
	}
	return nil
}

func isOrdered(ty cty.Type) bool { return ty.IsListType() || ty.IsTupleType() }

// memberType is the type of any element, as far as that can be told.
func memberType(ty cty.Type) cty.Type {
	if ty.IsCollectionType() {
		return ty.ElementType()
	}
	return anyType
}

func length(args []cty.Value) (cty.Value, error) {
	hasLength := func(ty cty.Type) bool { return ty == cty.String || isSequence(ty) || isMapping(ty) }
	if err := checkKind(args[0], hasLength, "a string, list, set or map"); err != nil {
		return cty.NilVal, err
	}
	switch v, marks := args[0].Unmark(); {
	case v.Type() == cty.String:
		return stdlib.Strlen(args[0])
	case v.Type() == anyType:
		return unknown(cty.Number).WithMarks(marks), nil
	case v.Type().IsObjectType():
		return cty.NumberIntVal(int64(v.LengthInt())).WithMarks(marks), nil
	case v.Type().IsSetType():
		if members := stringMembers(v); members != nil {
			return cty.NumberIntVal(int64(len(members))).WithMarks(marks), nil
		}
	}
	return args[0].Length(), nil
}

func lookup(args []cty.Value) (cty.Value, error) {
	if err := checkKind(args[0], isMapping, "a map or object"); err != nil {
		return cty.NilVal, err
	}
	if err := checkNotNull(args[:2]...); err != nil {
		return cty.NilVal, err
	}
	table, tableMarks := args[0].Unmark()
	key, keyMarks := args[1].Unmark()
	fallback, err := lookupDefault(args)
	switch {
	case err != nil:
		return cty.NilVal, err
	case !table.IsKnown() || !key.IsKnown():
		return cty.UnknownVal(memberType(table.Type())).WithMarks(tableMarks, keyMarks), nil
	case table.Type().IsObjectType() && table.Type().HasAttribute(key.AsString()):
		return table.GetAttr(key.AsString()).WithMarks(tableMarks, keyMarks), nil
	case table.Type().IsMapType() && table.HasIndex(key).True():
		return table.Index(key).WithMarks(tableMarks, keyMarks), nil
	case len(args) == 3:
		return fallback.WithMarks(tableMarks, keyMarks), nil
	case len(keyMarks) > 0:
		return cty.NilVal, safef("there is no such key, and no default")
	}
	return cty.NilVal, missingKey(key.AsString())
}

func lookupDefault(args []cty.Value) (cty.Value, error) {
	if len(args) < 3 {
		return cty.NilVal, nil
	}
	fallback, err := Convert(args[2], memberType(args[0].Type()))
	if err != nil {
		return cty.NilVal, argError{2, safef("must have the same type as the map's values")}
	}
	return fallback, nil
}

func element(args []cty.Value) (cty.Value, error) {
	if err := checkKind(args[0], isOrdered, "a list"); err != nil {
		return cty.NilVal, err
	}
	if err := checkNotNull(args...); err != nil {
		return cty.NilVal, err
	}
	list, listMarks := args[0].Unmark()
	position, positionMarks := args[1].Unmark()
	if !list.IsKnown() || !position.IsKnown() {
		return cty.UnknownVal(memberType(list.Type())).WithMarks(listMarks, positionMarks), nil
	}
	i, err := wholeNumber([]cty.Value{list, position}, 1)
	if err != nil {
		return cty.NilVal, err
	}
	n := list.LengthInt()
	if n == 0 {
		return cty.NilVal, argError{0, safef("must not be empty")}
	}
	return list.Index(cty.NumberIntVal(int64((i%n+n)%n))).WithMarks(listMarks, positionMarks), nil
}

func one(args []cty.Value) (cty.Value, error) {
	if err := checkKind(args[0], isSequence, "a list or set"); err != nil {
		return cty.NilVal, err
	}
	switch list, marks := args[0].Unmark(); {
	case !list.IsKnown() || !list.Length().IsKnown():
		return cty.UnknownVal(memberType(list.Type())).WithMarks(marks), nil
	case list.LengthInt() == 0:
		return cty.NullVal(memberType(list.Type())).WithMarks(marks), nil
	case list.LengthInt() == 1:
		return list.AsValueSlice()[0].WithMarks(marks), nil
	}
	return cty.NilVal, argError{0, safef("must have at most one element")}
}

func contains(args []cty.Value) (cty.Value, error) {
	if err := checkKind(args[0], isSequence, "a list or set"); err != nil {
		return cty.NilVal, err
	}
	list, _ := args[0].Unmark()
	wanted, wantedMarks := args[1].UnmarkDeep()
	result, sensitive := cty.False, args[0].IsMarked()
	if !list.IsKnown() {
		return markIf(unknown(cty.Bool), sensitive).WithMarks(wantedMarks), nil
	}
	if members := stringMembers(list); members != nil && isPlainString(wanted) {
		return markIf(cty.BoolVal(members[wanted.AsString()]), sensitive).WithMarks(wantedMarks), nil
	}
	for _, element := range list.Elements() {
		same, marks := equal(element, wanted).Unmark()
		sensitive = sensitive || len(marks) > 0
		if !same.IsKnown() {
			result = unknown(cty.Bool)
		} else if same.True() {
			result = cty.True
			break
		}
	}
	return markIf(result, sensitive).WithMarks(wantedMarks), nil
}

func index(args []cty.Value) (cty.Value, error) {
	if err := checkKind(args[0], isOrdered, "a list"); err != nil {
		return cty.NilVal, err
	}
	if err := checkNotNull(args...); err != nil || !args[0].IsKnown() {
		return unknown(cty.Number), err
	}
	for i, element := range args[0].Elements() {
		if same := equal(element, args[1]); !same.IsKnown() {
			return unknown(cty.Number), nil
		} else if same.True() {
			return i, nil
		}
	}
	return cty.NilVal, argError{1, safef("is not in the list")}
}

// equal is Value.Equals with a short cut for strings.
func equal(a, b cty.Value) cty.Value {
	if isPlainString(a) && isPlainString(b) {
		return cty.BoolVal(a.AsString() == b.AsString())
	}
	return a.Equals(b)
}

func isPlainString(v cty.Value) bool {
	return v.Type() == cty.String && !v.IsMarked() && v.IsKnown() && !v.IsNull()
}
