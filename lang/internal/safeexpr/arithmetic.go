package safeexpr

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tend/tend/lang/internal/funcs"
)

var arithmetic = map[*hclsyntax.Operation]func(a, b cty.Value) cty.Value{
	hclsyntax.OpAdd:      cty.Value.Add,
	hclsyntax.OpSubtract: cty.Value.Subtract,
	hclsyntax.OpMultiply: cty.Value.Multiply,
	hclsyntax.OpDivide:   cty.Value.Divide,
	hclsyntax.OpModulo:   cty.Value.Modulo,
}

// binary keeps numbers in range: a huge one takes all memory to add to or to print.
type binary struct {
	*hclsyntax.BinaryOpExpr
	left, right hclsyntax.Expression
	// calculate is nil for comparisons and logic.
	calculate func(a, b cty.Value) cty.Value
}

func (e *binary) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	left, right := evaluate(e.left, ctx), evaluate(e.right, ctx)
	if e.Op != hclsyntax.OpEqual && e.Op != hclsyntax.OpNotEqual { // these convert nothing
		left, right = left.inRange(), right.inRange()
	}
	result := evaluated{Expression: e}
	if e.calculate != nil && left.isOrdinary() && right.isOrdinary() {
		result.value = e.calculate(left.value, right.value)
	} else {
		result.value, result.diags = (&hclsyntax.BinaryOpExpr{LHS: left, Op: e.Op, RHS: right, SrcRange: e.SrcRange}).Value(ctx)
	}
	for _, diag := range result.diags {
		if diag.Summary == "Operation failed" { // at times with the stack of a panic
			diag.Detail = "The result is not a number. Is something divided by zero?"
		}
	}
	return result.inRange().Value(ctx)
}

type unary struct {
	*hclsyntax.UnaryOpExpr
	operand hclsyntax.Expression
}

func (e *unary) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	rest := *e.UnaryOpExpr
	rest.Val = evaluate(e.operand, ctx).inRange()
	return rest.Value(ctx)
}

// inRange makes an error of a number out of range, or of a string that holds one.
func (e evaluated) inRange() evaluated {
	number := e.value
	if number.Type() == cty.String {
		number, _ = convert.Convert(number, cty.Number) // the operator reports that error
	}
	if err := funcs.CheckMagnitude(number); err != nil {
		e.value, e.diags = cty.DynamicVal, append(e.diags, overLimit(err, e.Range()))
	}
	return e
}

// isOrdinary reports whether this is a number with which no arithmetic can fail.
func (e evaluated) isOrdinary() bool {
	if e.diags != nil || e.value.Type() != cty.Number || !isPlain(e.value) {
		return false
	}
	number := e.value.AsBigFloat()
	return number.Sign() != 0 && !number.IsInf()
}
