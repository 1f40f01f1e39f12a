package schema

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tend/tend/internal/unicodepath"
)

// Set stores v in this field of the struct that target points to, and returns v
// as a reference to the argument sees it: converted, with paths made absolute
// from dir. Null leaves the field as it is. So does a value with unknown parts,
// which is checked only for its type. v has no marks.
func (f *Field) Set(target any, v cty.Value, dir string) (cty.Value, error) {
	return f.set(f.in(target), v, dir)
}

func (f *Field) set(field reflect.Value, v cty.Value, dir string) (cty.Value, error) {
	if v.IsNull() {
		if f.Required {
			return v, errors.New("a value is required, but this one is null")
		}
		return f.Omitted(), nil
	}
	v, err := convert.Convert(v, f.ctyType)
	if err != nil || !v.IsWhollyKnown() {
		return v, err
	}
	if f.OneOf != nil && !slices.Contains(f.OneOf, v.AsString()) {
		return v, fmt.Errorf(`it must be one of "%s", not %q`, strings.Join(f.OneOf, `", "`), v.AsString())
	}
	if err := (decoder{dir: dir, paths: f.path, existing: f.Read || f.Probed}).decode(field, v); err != nil {
		return v, err
	}
	if f.path {
		return toValue(field), nil
	}
	return v, nil
}

// Omitted returns the value of an argument that was left out.
func (f *Field) Omitted() cty.Value {
	if f.Default == "" {
		return cty.NullVal(f.ctyType)
	}
	v, _ := convert.Convert(cty.StringVal(f.Default), f.ctyType) // SetDefaults proves it
	return v
}

type decoder struct {
	dir   string
	paths bool
	// existing says that paths name files that are only read.
	existing bool
}

// decode stores a known value, already converted as far as ctyType can say.
func (d decoder) decode(into reflect.Value, v cty.Value) error {
	switch t := into.Type(); {
	case t == valueType:
		into.Set(reflect.ValueOf(v))
		return nil
	case v.IsNull():
		return errors.New("an element is null")
	case t == durationType:
		return decodeDuration(into, v.AsString())
	case t.PkgPath() != "" && decodesItself(t):
		return into.Addr().Interface().(Decoder).DecodeValue(v)
	}
	switch into.Kind() {
	case reflect.String:
		return d.decodeString(into, v.AsString())
	case reflect.Bool:
		into.SetBool(v.True())
		return nil
	case reflect.Int, reflect.Int64:
		return decodeInt(into, v)
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(into.Elem(), v)
	case reflect.Slice:
		return d.decodeSlice(into, v)
	case reflect.Map:
		return d.decodeMap(into, v)
	}
	return d.decodeStruct(into, v)
}

func (d decoder) decodeString(into reflect.Value, text string) error {
	switch {
	case !d.paths:
	case text == "":
		return errors.New("a path cannot be empty")
	case strings.ContainsRune(text, 0):
		return errors.New("a path cannot hold a NUL character")
	case strings.HasPrefix(text, "~/"):
		return errors.New(`"~" is not expanded in a path: write pathexpand("~/..."), or "./~/..." for a directory of that name`)
	case filepath.IsAbs(text):
		text = filepath.Clean(text)
	default:
		text = filepath.Join(d.dir, text)
	}
	if d.existing {
		text = unicodepath.Find(text)
	}
	into.SetString(text)
	return nil
}

func decodeDuration(into reflect.Value, text string) error {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return fmt.Errorf(`%q is not a duration such as "500ms", "30s" or "5m"`, text)
	}
	into.SetInt(int64(duration))
	return nil
}

func decodeInt(into reflect.Value, v cty.Value) error {
	n, accuracy := v.AsBigFloat().Int64()
	if accuracy != big.Exact {
		return errors.New("a whole number is required")
	}
	into.SetInt(n)
	return nil
}

func (d decoder) decodeSlice(into reflect.Value, v cty.Value) error {
	if t := v.Type(); !t.IsListType() && !t.IsTupleType() && !t.IsSetType() {
		return fmt.Errorf("a list is required, not %s", t.FriendlyName())
	}
	elements := v.AsValueSlice()
	into.Set(reflect.MakeSlice(into.Type(), len(elements), len(elements)))
	for i, element := range elements {
		if err := d.decode(into.Index(i), element); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) decodeMap(into reflect.Value, v cty.Value) error {
	if t := v.Type(); !t.IsMapType() && !t.IsObjectType() {
		return fmt.Errorf("a map is required, not %s", t.FriendlyName())
	}
	into.Set(reflect.MakeMap(into.Type()))
	for key, element := range v.Elements() {
		slot := reflect.New(into.Type().Elem()).Elem()
		if err := d.decode(slot, element); err != nil {
			return fmt.Errorf("%q: %w", key.AsString(), err)
		}
		into.SetMapIndex(reflect.ValueOf(key.AsString()), slot)
	}
	return nil
}

func (d decoder) decodeStruct(into reflect.Value, v cty.Value) error {
	if !v.Type().IsObjectType() {
		return fmt.Errorf("an object is required, not %s", v.Type().FriendlyName())
	}
	s, attributes := of(into.Type()), v.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if s.Field(name) == nil {
			return fmt.Errorf(`there is no attribute %q, only "%s"`, name, strings.Join(s.Names(), `", "`))
		}
	}
	s.SetDefaults(into.Addr().Interface())
	for _, f := range s.Fields {
		attribute, ok := attributes[f.Name]
		if !ok {
			attribute = cty.NullVal(f.ctyType)
		}
		if _, err := f.set(into.Field(f.index), attribute, d.dir); err != nil {
			return fmt.Errorf("%q: %w", f.Name, err)
		}
	}
	return nil
}
