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

// Set stores v in this field of target, and returns v as a reference to the argument sees
// it: converted, with paths made absolute from dir. Null leaves the field as it is. So does
// a value with unknown parts, which is checked only for its type. v has no marks.
func (f *Field) Set(target any, v cty.Value, dir string) (cty.Value, error) {
	if v.IsNull() {
		if f.Required {
			return v, errors.New("a value is required, but this one is null")
		}
		return f.Omitted(), nil
	}
	v, err := convert.Convert(v, f.Type)
	known := err == nil && v.IsWhollyKnown()
	if !known && f.Block != nil && f.goType == nil {
		return cty.DynamicVal, err // its objects have yet to get their defaults
	}
	if !known {
		return v, err
	}
	if f.OneOf != nil && !slices.Contains(f.OneOf, v.AsString()) {
		return v, fmt.Errorf(`it must be one of "%s", not %q`, strings.Join(f.OneOf, `", "`), v.AsString())
	}
	d := decoder{dir: dir, paths: f.Path, existing: f.Read || f.Probed}
	if arguments, ok := target.(Arguments); ok {
		return d.setValue(arguments, f, v)
	}
	field := f.in(target)
	if err := d.decode(field, v); err != nil || !f.Path {
		return v, err
	}
	return toValue(field), nil
}

// Omitted returns the value of an argument that was left out.
func (f *Field) Omitted() cty.Value {
	if f.Default == "" {
		return cty.NullVal(f.Type)
	}
	v, _ := convert.Convert(cty.StringVal(f.Default), f.Type) // SetDefaults proves it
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
		text, err := d.resolve(v.AsString())
		into.SetString(text)
		return err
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
	return d.decodeObject(into.Addr().Interface(), v)
}

// resolve returns a text as it is stored.
func (d decoder) resolve(text string) (string, error) {
	switch {
	case !d.paths:
	case text == "":
		return "", errors.New("a path cannot be empty")
	case strings.ContainsRune(text, 0):
		return "", errors.New("a path cannot hold a NUL character")
	case strings.HasPrefix(text, "~/"):
		return "", errors.New(`"~" is not expanded in a path: write pathexpand("~/..."), or "./~/..." for a directory of that name`)
	case filepath.IsAbs(text):
		text = filepath.Clean(text)
	default:
		text = filepath.Join(d.dir, text)
	}
	if d.existing {
		text = unicodepath.Find(text)
	}
	return text, nil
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

func (d decoder) decodeObject(target any, v cty.Value) error {
	if !v.Type().IsObjectType() {
		return fmt.Errorf("an object is required, not %s", v.Type().FriendlyName())
	}
	s, attributes := Of(target), v.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if s.Field(name) == nil {
			return fmt.Errorf(`there is no attribute %q, only "%s"`, name, strings.Join(s.Names(), `", "`))
		}
	}
	s.SetDefaults(target)
	for _, f := range s.Fields {
		attribute, ok := attributes[f.Name]
		if !ok {
			attribute = cty.NullVal(f.Type)
		}
		if _, err := f.Set(target, attribute, d.dir); err != nil {
			return fmt.Errorf("%q: %w", f.Name, err)
		}
	}
	return nil
}
