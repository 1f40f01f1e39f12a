package lang

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang/internal/config"
)

// A mark covers a whole string, though one line of it may be all that is secret. To find
// the others, the expression is evaluated again with a placeholder for every secret. What
// comes of that cannot depend on one, whatever functions and templates lie between.

// blanks holds what has been evaluated so, for as long as no value changes.
type blanks struct {
	values   map[*node]cty.Value
	contexts map[*config.Reads]map[*scope]*hcl.EvalContext
}

// learnArgument is [Program.learnSecrets] for the value of a resource's argument.
func (v *visit) learnArgument(expr *config.Expr, ctx *hcl.EvalContext, value cty.Value) {
	plain, _ := value.Unmark()
	isText := plain.Type() == cty.String && plain.IsKnown() && !plain.IsNull()
	if isText && v.decl.Block != nil && !v.options.Partial && !v.options.Elsewhere && strings.Contains(strings.TrimSpace(plain.AsString()), "\n") {
		inner := v.blankContext(v.scope, &v.decl.Reads).NewChild()
		inner.Variables = blankElement(ctx)
		blank := evaluateBlank(expr, inner)
		if blank.Type() == cty.String && blank.IsKnown() && !blank.IsNull() && blank.AsString() != secret.Placeholder {
			v.scrubber.AddMixed(plain.AsString(), blank.AsString())
			v.options.Scrubber.AddMixed(plain.AsString(), blank.AsString())
		}
	}
	v.learnSecrets(value)
}

// blankElement returns the each or count of a context.
func blankElement(ctx *hcl.EvalContext) map[string]cty.Value {
	variables := map[string]cty.Value{}
	for _, name := range []string{"each", "count"} {
		if value, ok := ctx.Variables[name]; ok {
			variables[name] = blanked(value, cty.DynamicPseudoType)
		}
	}
	return variables
}

func evaluateBlank(expr *config.Expr, ctx *hcl.EvalContext) cty.Value {
	value, diags := expr.Value(ctx)
	if diags.HasErrors() {
		return cty.StringVal(secret.Placeholder)
	}
	return blanked(value, cty.DynamicPseudoType) // it may call sensitive itself
}

func (p *Program) blankContext(s *scope, reads *config.Reads) *hcl.EvalContext {
	if p.blanks.contexts == nil {
		p.blanks = blanks{map[*node]cty.Value{}, map[*config.Reads]map[*scope]*hcl.EvalContext{}}
	}
	if p.blanks.contexts[reads] == nil {
		p.blanks.contexts[reads] = map[*scope]*hcl.EvalContext{}
	}
	if p.blanks.contexts[reads][s] == nil {
		p.blanks.contexts[reads][s] = p.contextOf(s, reads, p.blankValue)
	}
	return p.blanks.contexts[reads][s]
}

// blankValue follows locals and the arguments of modules back to what made them sensitive.
func (p *Program) blankValue(n *node) cty.Value {
	value, known := p.blanks.values[n]
	switch d := n.decl; {
	case known:
	case !n.value.ContainsMarked():
		value = n.value
	case d.Value != nil && !d.Value.Sensitive:
		value = evaluateBlank(d.Value.Expr, p.blankContext(n.scope, &d.Reads))
	case d.Variable == nil:
		value = blanked(n.value, cty.DynamicPseudoType)
	case n.value.IsMarked() && !d.Variable.Sensitive && d.Variable.Argument != nil && !d.Variable.Argument.PerInstance:
		value = evaluateBlank(d.Variable.Argument, p.blankContext(n.scope.call.scope, &d.Variable.ArgumentReads))
	default:
		value = blanked(n.value, d.Variable.Type)
	}
	p.blanks.values[n] = value
	return value
}

// blanked has a placeholder for each sensitive part of a value. Keys may be secret too, so
// of a sensitive object it keeps only those that its declared type names.
func blanked(value cty.Value, declared cty.Type) cty.Value {
	switch t := value.Type(); {
	case value.IsMarked() && declared.IsObjectType():
		attributes := map[string]cty.Value{}
		for name, inner := range declared.AttributeTypes() {
			attributes[name] = blanked(value, inner)
		}
		return cty.ObjectVal(attributes)
	case value.IsMarked():
		return cty.StringVal(secret.Placeholder)
	case !value.ContainsMarked():
		return value
	case t.IsObjectType() || t.IsMapType():
		attributes := value.AsValueMap()
		for name, attribute := range attributes {
			attributes[name] = blanked(attribute, cty.DynamicPseudoType)
		}
		return cty.ObjectVal(attributes)
	}
	elements := value.AsValueSlice()
	for i, element := range elements {
		elements[i] = blanked(element, cty.DynamicPseudoType)
	}
	return cty.TupleVal(elements)
}
