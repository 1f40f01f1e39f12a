package funcs

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// boxType is the type of every parameter. HCL hands over each argument
// evaluated but sealed, so neither it nor go-cty walks the value: they would
// do so several times a call, and in quadratic time to convert a tuple.
var boxType = newBoxType()

type box struct {
	value cty.Value
	ctx   *hcl.EvalContext
}

func newBoxType() (ty cty.Type) {
	seal := func(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := expr.Value(ctx)
		return cty.CapsuleVal(ty, &box{v, ctx}), diags
	}
	extensions := map[any]any{customdecode.CustomExpressionDecoder: customdecode.CustomExpressionDecoderFunc(seal)}
	return cty.CapsuleWithOps("value", reflect.TypeFor[box](), &cty.CapsuleOps{
		ExtensionData: func(key any) any { return extensions[key] },
	})
}

// function makes an entry callable from HCL.
func (e entry) function() function.Function {
	paramType := boxType
	if e.lazy {
		paramType = customdecode.ExpressionClosureType
	}
	spec := &function.Spec{Description: e.summary, Type: anyResult}
	most := 0 // arguments, if go-cty cannot check that
	for name := range strings.FieldsFuncSeq(e.signature[len(e.name()):], isPunctuation) {
		param := function.Parameter{Name: strings.TrimRight(name, "?."), Type: paramType}
		switch name[len(name)-1] {
		case '?':
			most = max(most, len(spec.Params)) + 1
			fallthrough
		case '.':
			spec.VarParam = new(param)
		default:
			spec.Params = append(spec.Params, param)
		}
	}
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if most > 0 && len(args) > most {
			return cty.NilVal, safef("takes at most %d arguments", most)
		}
		return e.invoke(args)
	}
	return function.New(spec)
}

var anyResult = function.StaticReturnType(cty.DynamicPseudoType)

func isPunctuation(r rune) bool { return r == '(' || r == ')' || r == ',' || r == ' ' }

// invoke is the way into and out of every function.
func (b builtin) invoke(boxed []cty.Value) (cty.Value, error) {
	if b.lazy {
		return b.call(boxed)
	}
	args := make([]cty.Value, len(boxed))
	for i, arg := range boxed {
		args[i] = arg.EncapsulatedValue().(*box).value
	}
	if b.callFrom != nil {
		b.call = b.callFrom(boxed[0].EncapsulatedValue().(*box).ctx)
	}
	result, err := b.convertAndCall(args)
	if errors.Is(err, ErrElsewhere) {
		return markIf(cty.DynamicVal, slices.ContainsFunc(args, cty.Value.ContainsMarked)), nil
	} else if err != nil {
		return cty.NilVal, present(err, hasSecret(args, err))
	}
	return result, nil
}

// hasSecret does not walk the arguments for an error that has nothing to hide:
// a failed lookup within try must be cheap, and so must refusing a huge value.
func hasSecret(args []cty.Value, err error) bool {
	switch err.(type) {
	case safeError, missingKey:
		return slices.ContainsFunc(args, cty.Value.IsMarked)
	}
	return slices.ContainsFunc(args, cty.Value.ContainsMarked)
}

func (b builtin) convertAndCall(given []cty.Value) (result cty.Value, err error) {
	// go-cty reports some bad input, such as infinity minus infinity, by panic.
	defer func() {
		if cause := recover(); cause != nil {
			err = function.PanicError{Value: cause}
		}
	}()
	args := make([]cty.Value, len(given))
	for i, arg := range given {
		args[i], err = Convert(arg, b.typeOf(i))
		if err == nil {
			err = CheckMagnitude(args[i])
		}
		if err != nil {
			return cty.NilVal, argError{i, err}
		}
	}
	return b.call(args)
}
