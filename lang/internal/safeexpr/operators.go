package safeexpr

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang/internal/funcs"
	"github.com/tend/tend/lang/internal/source"
)

// index keeps the marks of its key, which HCL drops for an object.
type index struct {
	*hclsyntax.IndexExpr
	collection, key hclsyntax.Expression
}

func (e *index) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	collection, diags := e.collection.Value(ctx)
	key, more := e.key.Value(ctx)
	value, own := hcl.Index(collection, key, &e.BracketRange)
	if own.HasErrors() && key.Type() == cty.String && isPlain(key) && !collection.IsMarked() {
		own[0].Detail = strings.Replace(own[0].Detail, "The given key", "The key "+strconv.Quote(key.AsString()), 1)
	}
	if own.HasErrors() && key.IsMarked() {
		own[0].Extra = secret.Mark // that the key is missing says something of it
	}
	return value.WithSameMarks(key), diags.Extend(more).Extend(own)
}

func isPlain(v cty.Value) bool { return !v.IsMarked() && v.IsKnown() && !v.IsNull() }

// evaluated stands in for an expression, to hand the rest of the work back to HCL.
type evaluated struct {
	hclsyntax.Expression
	value cty.Value
	diags hcl.Diagnostics
}

func evaluate(expr hclsyntax.Expression, ctx *hcl.EvalContext) evaluated {
	value, diags := expr.Value(ctx)
	return evaluated{expr, value, diags}
}

func (e evaluated) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return e.value, e.diags }

// conditional gives its arms one type in linear time, where HCL takes quadratic.
type conditional struct {
	*hclsyntax.ConditionalExpr
	condition, then, otherwise hclsyntax.Expression
}

func (e *conditional) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	then, otherwise := evaluate(e.then, ctx), evaluate(e.otherwise, ctx)
	then.value, otherwise.value = funcs.Unify(then.value, otherwise.value)
	rest := hclsyntax.ConditionalExpr{Condition: e.condition, TrueResult: then, FalseResult: otherwise, SrcRange: e.SrcRange}
	value, diags := rest.Value(ctx)
	for i, diag := range diags {
		// It names the attributes that differ.
		if diag.Context == &rest.SrcRange && (then.value.ContainsMarked() || otherwise.value.ContainsMarked()) {
			diags[i] = funcs.Redact(diags[i : i+1])[0]
		}
	}
	return value, diags
}

// template measures a string before it is built.
type template struct {
	*hclsyntax.TemplateExpr
	parts []hclsyntax.Expression
}

func (e *template) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	parts, texts, length := make([]evaluated, 0, 8), make([]string, 0, 8), 0
	for _, expr := range e.parts {
		part := evaluate(expr, ctx)
		text, ok := textOf(part.value)
		parts = append(parts, part)
		if ok && part.diags == nil && !part.value.IsMarked() {
			texts = append(texts, text)
		}
		length += len(text)
		if length > source.MaxSize {
			m := cmp.Or(meterOf(ctx), &meter{})
			m.refuse(errTooLong, e.SrcRange)
			return cty.UnknownVal(cty.String), m.refusal
		}
	}
	if len(texts) == len(parts) {
		return cty.StringVal(strings.Join(texts, "")), nil
	}
	rest := hclsyntax.TemplateExpr{SrcRange: e.SrcRange}
	for _, part := range parts {
		rest.Parts = append(rest.Parts, part)
	}
	return rest.Value(ctx)
}

// textOf is a short cut for the commonest parts: go-cty prints whole numbers slowly.
func textOf(v cty.Value) (string, bool) {
	v, _ = v.Unmark()
	switch {
	case !isPlain(v):
	case v.Type() == cty.String:
		return v.AsString(), true
	case v.Type() == cty.Number:
		f := v.AsBigFloat()
		if n, accuracy := f.Int64(); accuracy == big.Exact && f.Prec() >= 64 && (n != 0 || !f.Signbit()) {
			return strconv.FormatInt(n, 10), true
		}
	}
	return "", false
}
