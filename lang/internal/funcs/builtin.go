package funcs

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tend/tend/internal/secret"
)

type impl func(args []cty.Value) (cty.Value, error)

// A builtin is a function without its name.
type builtin struct {
	params []cty.Type // arguments are converted to these; the last repeats
	call   impl
	// callFrom, if set, gives call for the context of the caller.
	callFrom func(*hcl.EvalContext) impl
	lazy     bool // takes its arguments unevaluated, as customdecode closures
}

var (
	anyType    = cty.DynamicPseudoType
	anyList    = cty.List(anyType)
	anySet     = cty.Set(anyType)
	anyMap     = cty.Map(anyType)
	stringList = cty.List(cty.String)
)

func (b builtin) typeOf(arg int) cty.Type {
	if len(b.params) == 0 {
		return anyType
	}
	return b.params[min(arg, len(b.params)-1)]
}

// raw leaves null, unknown and sensitive arguments to call, and so costs
// nothing in their size.
func raw(call impl, params ...cty.Type) builtin {
	return builtin{params: params, call: call}
}

// strict gives call only arguments that are not null, wholly known and
// unmarked. The result is sensitive if any part of an argument was.
func strict(result cty.Type, call impl, params ...cty.Type) builtin {
	return raw(unmarked(func(args []cty.Value) (cty.Value, error) {
		if err := checkNotNull(args...); err != nil {
			return cty.NilVal, err
		}
		if !allKnown(args) {
			return unknown(result), nil
		}
		return call(args)
	}), params...)
}

// unmarked hides all marks from call, and puts them on its result.
func unmarked(call impl) impl {
	return func(args []cty.Value) (cty.Value, error) {
		var marks []cty.ValueMarks
		for i, arg := range args {
			if arg.ContainsMarked() {
				plain, found := arg.UnmarkDeep()
				args[i], marks = plain, append(marks, found)
			}
		}
		result, err := call(args)
		if err != nil {
			return cty.NilVal, err
		}
		return result.WithMarks(marks...), nil
	}
}

// text is a strict function from one string to another.
func text(f func(string) (string, error)) builtin {
	return strict(cty.String, func(args []cty.Value) (cty.Value, error) {
		return stringResult(f(args[0].AsString()))
	}, cty.String)
}

func infallible(f func(string) string) func(string) (string, error) {
	return func(s string) (string, error) { return f(s), nil }
}

// std wraps one of go-cty's functions.
func std(f function.Function) builtin {
	var params []cty.Type
	for _, param := range f.Params() {
		params = append(params, param.Type)
	}
	if param := f.VarParam(); param != nil {
		params = append(params, param.Type)
	}
	return raw(func(args []cty.Value) (cty.Value, error) {
		result, err := f.Call(args)
		switch {
		case err != nil || result.IsKnown():
			return result, err
		case allKnown(args):
			// go-cty answers an untyped null with unknown, and that would wait for ever.
			return cty.NilVal, safef("an argument must not be null")
		}
		// It also drops some marks when it stops short at an unknown.
		return markIf(result, slices.ContainsFunc(args, cty.Value.ContainsMarked)), nil
	}, params...)
}

// guardedBy runs check first. It sees the arguments without their outer marks,
// and only if none is null or unknown as a whole.
func (b builtin) guardedBy(check func(args []cty.Value) error) builtin {
	return raw(func(args []cty.Value) (cty.Value, error) {
		plain := make([]cty.Value, len(args))
		for i, arg := range args {
			plain[i], _ = arg.Unmark()
			if !arg.IsKnown() || arg.IsNull() {
				return b.call(args)
			}
		}
		if err := check(plain); err != nil {
			return cty.NilVal, err
		}
		return b.call(args)
	}, b.params...)
}

func checkNotNull(args ...cty.Value) error {
	if i := slices.IndexFunc(args, cty.Value.IsNull); i >= 0 {
		return argError{i, safef("must not be null")}
	}
	return nil
}

func allKnown(values []cty.Value) bool {
	return all(values, cty.Value.IsWhollyKnown)
}

// unknown is a result that cannot be told yet. If its type is known, it will not be null.
func unknown(ty cty.Type) cty.Value {
	if ty == anyType {
		return cty.DynamicVal
	}
	return cty.UnknownVal(ty).RefineNotNull()
}

func markIf(v cty.Value, sensitive bool) cty.Value {
	if sensitive {
		return v.Mark(secret.Mark)
	}
	return v
}

func stringResult(s string, err error) (cty.Value, error) {
	if err == nil && len(s) > maxBytes {
		err = errTooLong
	}
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(s), nil
}

func listOf(elementType cty.Type, elements []cty.Value) cty.Value {
	if len(elements) == 0 {
		return cty.ListValEmpty(elementType)
	}
	return cty.ListVal(elements)
}

func stringValues(texts []string) []cty.Value {
	values := make([]cty.Value, len(texts))
	for i, s := range texts {
		values[i] = cty.StringVal(s)
	}
	return values
}

func isSequence(ty cty.Type) bool { return ty.IsListType() || ty.IsTupleType() || ty.IsSetType() }
func isMapping(ty cty.Type) bool  { return ty.IsMapType() || ty.IsObjectType() }
