package lang

import (
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang/config"
)

// A mark covers a whole string, though one line of it may be all that is secret. To find
// the others, the expression is evaluated again with a placeholder for every secret. What
// comes of that cannot depend on one, whatever functions and templates lie between.

// blanks holds what has been evaluated so, for as long as no value changes.
type blanks struct {
	values   cache[*node, cty.Value]
	contexts cache[readsIn, *hcl.EvalContext]
}

type readsIn struct {
	scope *scope
	reads *config.Reads
}

func (b *blanks) clear() { b.values.values, b.contexts.values = nil, nil }

// learnArgument is [visit.learnSecrets] for the value of a resource's argument.
func (v *visit) learnArgument(expr *config.Expr, ctx *hcl.EvalContext, value cty.Value) {
	if v.decl.Block != nil && !v.options.Partial && !v.options.Elsewhere {
		inner := v.blankContext(v.scope, &v.decl.Reads).NewChild()
		inner.Variables = v.blankElement(ctx)
		v.learnMixed(value, v.evaluateBlank(expr, inner))
	}
	v.learnSecrets(value)
}

// learnMixed pairs each sensitive string in a value with its blank.
func (v *visit) learnMixed(value, blank cty.Value) {
	plain, _ := value.Unmark()
	switch {
	case !plain.IsKnown() || plain.IsNull() || !blank.IsKnown() || blank.IsNull():
	case value.IsMarked() && plain.Type() == cty.String && blank.Type() == cty.String && blank.AsString() != secret.Placeholder:
		v.secrets = append(v.secrets, learntSecret{plain.AsString(), blank.AsString()})
	case !value.IsMarked() && plain.CanIterateElements() && blank.CanIterateElements():
		elements, blanks := plain.AsValueSlice(), blank.AsValueSlice()
		for i := 0; i < len(elements) && len(elements) == len(blanks); i++ {
			v.learnMixed(elements[i], blanks[i])
		}
	}
}

// blankSensitive takes the place of the function sensitive.
var blankSensitive = function.New(&function.Spec{
	Params: []function.Parameter{{Type: cty.DynamicPseudoType, AllowNull: true}},
	Type:   function.StaticReturnType(cty.String),
	Impl:   func([]cty.Value, cty.Type) (cty.Value, error) { return cty.StringVal(secret.Placeholder), nil },
})

// blankElement returns the each or count of a context.
func (e *environment) blankElement(ctx *hcl.EvalContext) map[string]cty.Value {
	variables := map[string]cty.Value{}
	for _, name := range []string{"each", "count"} {
		if value, ok := ctx.Variables[name]; ok {
			variables[name] = e.blanked(value)
		}
	}
	return variables
}

func (e *environment) evaluateBlank(expr *config.Expr, ctx *hcl.EvalContext) cty.Value {
	value, diags := expr.Value(ctx)
	if diags.HasErrors() {
		return cty.StringVal(secret.Placeholder)
	}
	return e.blanked(value) // a template may call sensitive
}

func (e *environment) blankContext(s *scope, reads *config.Reads) *hcl.EvalContext {
	return e.blanks.contexts.get(readsIn{s, reads}, func() *hcl.EvalContext {
		ctx := e.contextOf(s, reads, e.cachedBlankValue).NewChild()
		ctx.Functions = map[string]function.Function{"sensitive": blankSensitive}
		return ctx
	})
}

func (e *environment) cachedBlankValue(n *node) cty.Value {
	return e.blanks.values.get(n, func() cty.Value { return e.blankValue(n) })
}

// blankValue follows locals and the arguments of modules back to what made them sensitive.
func (e *environment) blankValue(n *node) cty.Value {
	value := e.blanked(n.value)
	switch d := n.decl; {
	case !n.value.ContainsMarked():
	case d.Value != nil && !d.Value.Sensitive:
		value = e.evaluateBlankOr(value, d.Value.Expr, e.blankContext(n.scope, &d.Reads))
	case d.Variable != nil && n.value.IsMarked() && !d.Variable.Sensitive && d.Variable.Argument != nil && !d.Variable.Argument.PerInstance:
		value = e.evaluateBlankOr(value, d.Variable.Argument, e.blankContext(n.scope.call.scope, &d.Variable.ArgumentReads))
	}
	return value
}

// evaluateBlankOr prefers the fallback to a bare placeholder, which has no attributes.
func (e *environment) evaluateBlankOr(fallback cty.Value, expr *config.Expr, ctx *hcl.EvalContext) cty.Value {
	value := e.evaluateBlank(expr, ctx)
	if value.RawEquals(cty.StringVal(secret.Placeholder)) {
		return fallback
	}
	return value
}

// blanked has a placeholder for each sensitive part of a value. Keys may be secret too, so
// of a sensitive object it keeps only those that the program's text names.
func (e *environment) blanked(value cty.Value) cty.Value {
	plain, marks := value.Unmark()
	keyed := plain.IsKnown() && !plain.IsNull() && (plain.Type().IsObjectType() || plain.Type().IsMapType())
	switch {
	case !value.ContainsMarked():
		return value
	case keyed:
		attributes := map[string]cty.Value{}
		for name, attribute := range plain.AsValueMap() {
			if !value.IsMarked() || e.attributeNames()[name] {
				attributes[name] = e.blanked(attribute.WithMarks(marks))
			}
		}
		return cty.ObjectVal(attributes)
	case value.IsMarked():
		return cty.StringVal(secret.Placeholder)
	}
	elements := value.AsValueSlice()
	for i, element := range elements {
		elements[i] = e.blanked(element)
	}
	return cty.TupleVal(elements)
}

var attributeName = regexp.MustCompile(`(?:\.|\[")([\w-]+)`)

func (e *environment) findAttributeNames() map[string]bool {
	names := map[string]bool{}
	for _, file := range e.config.Files {
		for _, match := range attributeName.FindAllSubmatch(file.Content, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}
