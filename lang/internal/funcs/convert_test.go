package funcs

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"pgregory.net/rapid"
)

// drawValue makes siblings alike in depth, so that most can be converted.
func drawValue(t *rapid.T, shape []bool) cty.Value {
	if len(shape) == 0 || rapid.IntRange(0, 19).Draw(t, "odd") == 19 {
		return rapid.SampledFrom([]cty.Value{
			cty.StringVal("1"), cty.StringVal("a"), cty.Zero, cty.True, cty.NullVal(anyType), cty.NullVal(cty.String),
			cty.UnknownVal(cty.Number), cty.DynamicVal, hide(cty.StringVal("s")), cty.ListValEmpty(cty.String),
		}).Draw(t, "leaf")
	}
	elements, attributes := make([]cty.Value, rapid.IntRange(0, 3).Draw(t, "length")), map[string]cty.Value{}
	for i := range elements {
		elements[i] = drawValue(t, shape[1:])
		attributes["abc"[i:i+1]] = elements[i]
	}
	if shape[0] {
		return cty.ObjectVal(attributes)
	}
	if set, err := convert.Convert(cty.TupleVal(elements), anySet); err == nil && set.IsWhollyKnown() && rapid.IntRange(0, 4).Draw(t, "set") == 4 {
		return set
	}
	return cty.TupleVal(elements)
}

func drawType(t *rapid.T, shape []bool) cty.Type {
	if len(shape) == 0 {
		return rapid.SampledFrom([]cty.Type{anyType, cty.String, cty.Number}).Draw(t, "leaf type")
	}
	element := anyType
	if rapid.Bool().Draw(t, "typed") {
		element = drawType(t, shape[1:])
	}
	choices := []cty.Type{cty.List(element), cty.Set(element)}
	if shape[0] {
		choices = []cty.Type{cty.Map(element), cty.ObjectWithOptionalAttrs(map[string]cty.Type{"a": element, "b": element}, []string{"b"})}
	}
	return rapid.SampledFrom(choices).Draw(t, "type")
}

func TestConvertAgreesWithGoCty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SliceOfN(rapid.Bool(), 1, 3).Draw(t, "shape")
		v, ty := drawValue(t, shape), drawType(t, shape)
		want, wantErr := convert.Convert(v, ty)
		got, err := Convert(v, ty)
		if (err == nil) != (wantErr == nil) || err == nil && !got.RawEquals(want) {
			t.Fatalf("%#v to %#v\n got %#v, %v\nwant %#v, %v", v, ty, got, err, want, wantErr)
		}
	})
}
