package funcs

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Convert is convert.Convert in linear time. To turn a tuple or an object into
// a collection, go-cty compares the type of every element with every other's.
func Convert(v cty.Value, want cty.Type) (cty.Value, error) {
	if want == anyType || want.IsPrimitiveType() && v.Type() == want {
		return v, nil
	}
	plain, marks := v.Unmark()
	if !plain.IsKnown() || plain.IsNull() {
		return convert.Convert(v, want)
	}
	converted, err := convertKnown(plain, want)
	if err != nil {
		return cty.NilVal, err
	}
	return converted.WithMarks(marks), nil
}

func convertKnown(v cty.Value, want cty.Type) (cty.Value, error) {
	switch ty := v.Type(); {
	case ty.Equals(want), ty.IsListType() && want.Equals(anyList), ty.IsSetType() && want.Equals(anySet), ty.IsMapType() && want.Equals(anyMap):
		return v, nil
	case ty.IsTupleType() && want.IsSetType(), (ty.IsTupleType() || ty.IsSetType()) && want.IsListType():
		return convertSequence(v, want)
	case isMapping(ty) && want.IsMapType() && v.LengthInt() > 0:
		return convertObject(v, want)
	case ty.IsObjectType() && want.IsObjectType():
		return convertAttributes(v, want)
	}
	return convert.Convert(v, want)
}

func convertSequence(sequence cty.Value, want cty.Type) (cty.Value, error) {
	elements := sequence.AsValueSlice()
	unordered := sequence.Type().IsSetType() && !allKnown(elements)
	switch {
	case len(elements) == 0 || unordered || !convertAll(elements, want.ElementType()):
		return convert.Convert(sequence, want)
	case want.IsSetType():
		return cty.SetVal(elements), nil
	}
	return cty.ListVal(elements), nil
}

func convertObject(object cty.Value, want cty.Type) (cty.Value, error) {
	attributes := object.AsValueMap()
	names := slices.Sorted(maps.Keys(attributes))
	elements := make([]cty.Value, len(names))
	for i, name := range names {
		elements[i] = attributes[name]
	}
	if !convertAll(elements, want.ElementType()) {
		return convert.Convert(object, want)
	}
	for i, name := range names {
		attributes[name] = elements[i]
	}
	return cty.MapVal(attributes), nil
}

// convertAttributes does the collections, and leaves the rest to go-cty.
func convertAttributes(object cty.Value, want cty.Type) (cty.Value, error) {
	attributes := object.AsValueMap()
	for name, attribute := range attributes {
		if !want.HasAttribute(name) || want.AttributeType(name).HasDynamicTypes() {
			continue
		}
		if converted, err := Convert(attribute, want.AttributeType(name)); err == nil {
			attributes[name] = converted
		}
	}
	return convert.Convert(cty.ObjectVal(attributes), want)
}

// convertAll gives all elements one type, in place. If it cannot, go-cty
// either explains why or knows a subtler way.
func convertAll(elements []cty.Value, want cty.Type) bool {
	if want == anyType {
		want = unify(typesOf(elements))
		if want == cty.NilType {
			return false
		}
	}
	for i, element := range elements {
		if element.Type().Equals(want) {
			continue
		}
		var err error
		elements[i], err = Convert(element, want)
		if err != nil {
			return false
		}
	}
	return allEqual(typesOf(elements))
}

// Unify converts two collections of unlike shape to one type, in linear time. It
// returns anything else as it is, for go-cty to unify or to explain.
func Unify(a, b cty.Value) (cty.Value, cty.Value) {
	types := []cty.Type{a.Type(), b.Type()}
	if !all(types, isOrdered) && !all(types, isMapping) || allEqual(types) {
		return a, b
	}
	var both cty.Type
	switch {
	case slices.ContainsFunc(types, cty.Type.IsListType):
		both = collectionOf(cty.List, types)
	case slices.ContainsFunc(types, cty.Type.IsMapType):
		both = collectionOf(cty.Map, types)
	default:
		both = unify(types)
	}
	if both == cty.NilType || both.HasDynamicTypes() {
		return a, b
	}
	first, err := Convert(a, both)
	second, other := Convert(b, both)
	if err != nil || other != nil {
		return a, b
	}
	return first, second
}

// unify returns the type that all can be converted to, or cty.NilType. It
// follows convert.UnifyUnsafe, which is left only a few distinct types to sort.
func unify(types []cty.Type) cty.Type {
	switch {
	case allEqual(types):
		return types[0]
	case all(types, cty.Type.IsTupleType) && !all(types, func(ty cty.Type) bool { return ty.Length() == types[0].Length() }):
		return collectionOf(cty.List, types)
	case all(types, cty.Type.IsObjectType) && !all(types, func(ty cty.Type) bool { return sameAttributes(ty, types[0]) }):
		return collectionOf(cty.Map, types)
	}
	var distinct []cty.Type
	for _, ty := range types {
		if !slices.ContainsFunc(distinct, ty.Equals) {
			distinct = append(distinct, ty)
		}
	}
	unified, _ := convert.UnifyUnsafe(distinct)
	return unified
}

// collectionOf unifies the members of types of unlike shape.
func collectionOf(collection func(cty.Type) cty.Type, structures []cty.Type) cty.Type {
	var members []cty.Type
	for _, ty := range structures {
		switch {
		case ty.IsCollectionType():
			members = append(members, ty.ElementType())
		case ty.IsTupleType():
			members = append(members, ty.TupleElementTypes()...)
		default:
			members = slices.AppendSeq(members, maps.Values(ty.AttributeTypes()))
		}
	}
	if element := unify(members); element != cty.NilType && !element.HasDynamicTypes() {
		return collection(element)
	}
	return cty.NilType
}

func sameAttributes(a, b cty.Type) bool {
	return maps.EqualFunc(a.AttributeTypes(), b.AttributeTypes(), func(_, _ cty.Type) bool { return true })
}

func typesOf(values []cty.Value) []cty.Type {
	types := make([]cty.Type, len(values))
	for i, v := range values {
		types[i] = v.Type()
	}
	return types
}

func allEqual(types []cty.Type) bool { return all(types, types[0].Equals) }

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
