package safeexpr

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tend/tend/lang/internal/funcs"
)

// loop is a for expression or directive. Unlike HCL's, it is metered and stops at
// the first element with an error.
type loop struct {
	*hclsyntax.ForExpr
	collection, condition, key, value hclsyntax.Expression
	// repetition is that of the collection: see [rewriter.repetition].
	repetition int
}

func (l *loop) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	collection, diags := l.collection.Value(ctx)
	collection, marks := collection.Unmark()
	switch {
	case diags.HasErrors():
		return cty.DynamicVal, diags
	case collection.IsNull():
		return cty.DynamicVal, errorAt(l.CollExpr, "Iteration over null value", "A for needs a list, set or map, but this is null.")
	case collection.Type() != cty.DynamicPseudoType && !collection.CanIterateElements():
		return cty.DynamicVal, errorAt(l.CollExpr, "Iteration over non-iterable value", "A for needs a list, set or map, but this is a %s.", collection.Type().FriendlyName())
	case !collection.IsKnown() || collection.Type().IsSetType() && !collection.Length().IsKnown():
		return cty.DynamicVal.WithMarks(marks), nil
	}
	built := loopRun{loop: l, meter: meterOf(ctx), marks: marks}
	diags = built.run(collection, ctx)
	if diags == nil {
		return built.result().WithMarks(built.marks), nil
	}
	if len(marks) > 0 { // the body saw the elements without them
		diags = funcs.Redact(diags)
	}
	return cty.DynamicVal.WithMarks(built.marks), diags
}

// loopRun is one evaluation of a loop.
type loopRun struct {
	*loop
	meter   *meter
	values  []cty.Value
	groups  map[string][]cty.Value
	marks   cty.ValueMarks
	unknown bool
}

func (b *loopRun) run(collection cty.Value, outer *hcl.EvalContext) hcl.Diagnostics {
	m, length := b.meter, collection.LengthInt()
	m.spend(length, b.repetition, b.SrcRange)
	m.lengths = append(m.lengths, length)
	defer func() { m.lengths = m.lengths[:len(m.lengths)-1] }()

	ctx := outer.NewChild()
	ctx.Variables = make(map[string]cty.Value, 2)
	for key, element := range collection.Elements() {
		if m.refusal != nil {
			break
		}
		if b.KeyVar != "" {
			ctx.Variables[b.KeyVar] = key
		}
		ctx.Variables[b.ValVar] = element
		if diags := b.iterate(ctx); diags.HasErrors() {
			return diags
		}
	}
	return m.refusal
}

func (b *loopRun) iterate(ctx *hcl.EvalContext) hcl.Diagnostics {
	m, held := b.meter, b.meter.held
	if b.condition != nil {
		wanted, diags := b.control(b.condition, ctx, cty.Bool, "Invalid 'for' condition")
		m.held = held
		if !wanted.IsKnown() || wanted.False() {
			return diags
		}
	}
	var key cty.Value
	if b.key != nil {
		var diags hcl.Diagnostics
		key, diags = b.control(b.key, ctx, cty.String, "Invalid object key")
		if !key.IsKnown() {
			return diags
		}
		held.text += len(key.AsString())
		m.held = held
	}
	value, diags := b.value.Value(ctx)
	if diags.HasErrors() {
		return diags
	}
	if _, counted := b.value.(*loop); !counted {
		m.held = held // whatever else the body built is garbage now
		m.refuse(m.held.add(value, 0), b.SrcRange)
	}
	if b.key == nil {
		b.values = append(b.values, value)
		return nil
	}
	return b.put(key.AsString(), value)
}

// control evaluates the condition or the key, whose marks go to the whole result.
// With an error it is unknown.
func (b *loopRun) control(expr hcl.Expression, ctx *hcl.EvalContext, want cty.Type, summary string) (cty.Value, hcl.Diagnostics) {
	value, diags := expr.Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	value, marks := value.Unmark()
	if len(marks) > 0 {
		b.marks = cty.NewValueMarks(b.marks, marks)
	}
	if value.IsNull() {
		return cty.DynamicVal, errorAt(expr, summary, "It must be a %s, but is null.", want.FriendlyName())
	}
	value, err := convert.Convert(value, want)
	if err != nil {
		return cty.DynamicVal, errorAt(expr, summary, "It has the wrong type: %s.", err)
	}
	b.unknown = b.unknown || !value.IsKnown()
	return value, nil
}

func (b *loopRun) put(key string, value cty.Value) hcl.Diagnostics {
	if b.groups[key] != nil && !b.Group {
		which := fmt.Sprintf("the key %q", key)
		if len(b.marks) > 0 {
			which = "the same sensitive key"
		}
		return errorAt(b.KeyExpr, "Duplicate object key", `Two items produced %s. To group them, write "..." after the value.`, which)
	}
	if b.groups == nil {
		b.groups = map[string][]cty.Value{}
	}
	b.groups[key] = append(b.groups[key], value)
	return nil
}

func (b *loopRun) result() cty.Value {
	switch {
	case b.unknown:
		return cty.DynamicVal
	case b.key == nil:
		return cty.TupleVal(b.values)
	}
	attributes := make(map[string]cty.Value, len(b.groups))
	for key, group := range b.groups {
		attributes[key] = group[0]
		if b.Group {
			attributes[key] = cty.TupleVal(group)
		}
	}
	return cty.ObjectVal(attributes)
}

func errorAt(expr hcl.Expression, summary, detail string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...), Subject: expr.Range().Ptr(), Expression: expr}}
}
