// Package safeexpr rewrites HCL's expressions into ones that give the same values, but
// cannot run away, lose the mark of a secret, or quote one in an error.
package safeexpr

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Rewrite returns a copy of a native expression that is evaluated under the
// meter. Any other, which is JSON taken as data, is returned as it is.
func (m *Meter) Rewrite(expr hcl.Expression) hcl.Expression {
	switch native := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.LiteralValueExpr:
	case hclsyntax.Expression:
		return &root{Expression: expr, meter: m, body: rewriter{meter: m}.rewrite(native)}
	}
	return expr
}

// rewriter knows what lies around an expression.
type rewriter struct {
	meter *Meter
	// around are the loops, outermost first, for each of whose elements it is
	// bound to be evaluated.
	around []*loop
}

// repetition counts the innermost loops that evaluate an expression the same way
// in every turn, and so multiply its steps by their lengths.
func (r rewriter) repetition(expr hcl.Expression) (loops int) {
	if r.around == nil {
		return 0
	}
	references := expr.Variables()
	for _, l := range slices.Backward(r.around) {
		varies := func(t hcl.Traversal) bool { return t.RootName() == l.KeyVar || t.RootName() == l.ValVar }
		if slices.ContainsFunc(references, varies) {
			break
		}
		loops++
	}
	return min(loops, r.around[len(r.around)-1].repetition+1)
}

func (r rewriter) rewrite(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := expr.(type) {
	case *hclsyntax.ForExpr:
		return r.loop(e)
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() {
			return e
		}
		return &template{TemplateExpr: e, meter: r.meter, parts: r.all(e.Parts)}
	case *hclsyntax.ConditionalExpr:
		return &conditional{e, r.rewrite(e.Condition), r.rewrite(e.TrueResult), r.rewrite(e.FalseResult)}
	case *hclsyntax.IndexExpr:
		return &index{e, r.rewrite(e.Collection), r.rewrite(e.Key)}
	case *hclsyntax.FunctionCallExpr:
		return r.call(e)
	case *hclsyntax.BinaryOpExpr:
		return &binary{e, r.rewrite(e.LHS), r.rewrite(e.RHS), arithmetic[e.Op]}
	case *hclsyntax.ObjectConsExpr:
		return r.object(*e)
	case *hclsyntax.ObjectConsKeyExpr:
		return &hclsyntax.ObjectConsKeyExpr{Wrapped: r.rewrite(e.Wrapped), ForceNonLiteral: e.ForceNonLiteral}
	case *hclsyntax.TupleConsExpr:
		return &hclsyntax.TupleConsExpr{Exprs: r.all(e.Exprs), SrcRange: e.SrcRange, OpenRange: e.OpenRange}
	case *hclsyntax.UnaryOpExpr:
		return &unary{e, r.rewrite(e.Val)}
	case *hclsyntax.RelativeTraversalExpr:
		return &hclsyntax.RelativeTraversalExpr{Source: r.rewrite(e.Source), Traversal: e.Traversal, SrcRange: e.SrcRange}
	case *hclsyntax.SplatExpr:
		return &hclsyntax.SplatExpr{Source: r.rewrite(e.Source), Each: r.rewrite(e.Each), Item: e.Item, SrcRange: e.SrcRange, MarkerRange: e.MarkerRange}
	case *hclsyntax.ParenthesesExpr:
		return &hclsyntax.ParenthesesExpr{Expression: r.rewrite(e.Expression), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateWrapExpr:
		return &hclsyntax.TemplateWrapExpr{Wrapped: r.rewrite(e.Wrapped), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: r.rewrite(e.Tuple)}
	}
	return expr // a leaf, or nil
}

func (r rewriter) all(exprs []hclsyntax.Expression) []hclsyntax.Expression {
	rewritten := make([]hclsyntax.Expression, len(exprs))
	for i, expr := range exprs {
		rewritten[i] = r.rewrite(expr)
	}
	return rewritten
}

func (r rewriter) loop(e *hclsyntax.ForExpr) hclsyntax.Expression {
	l := &loop{ForExpr: e, meter: r.meter, collection: r.rewrite(e.CollExpr), repetition: r.repetition(e.CollExpr)}
	r.around = append(slices.Clip(r.around), l)
	if e.CondExpr != nil {
		r.around = nil
	}
	l.condition, l.key, l.value = r.rewrite(e.CondExpr), r.rewrite(e.KeyExpr), r.rewrite(e.ValExpr)
	return l
}

func (r rewriter) call(e *hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	if e.Name == "try" {
		r.around = nil
	}
	rewritten := *e
	rewritten.Args = r.all(e.Args)
	if e.Name == "range" || e.Name == "setproduct" {
		return &generator{&rewritten, r.meter, r.repetition(e)}
	}
	return &rewritten
}

func (r rewriter) object(e hclsyntax.ObjectConsExpr) hclsyntax.Expression {
	e.Items = slices.Clone(e.Items)
	for i, item := range e.Items {
		e.Items[i] = hclsyntax.ObjectConsItem{KeyExpr: r.rewrite(item.KeyExpr), ValueExpr: r.rewrite(item.ValueExpr)}
	}
	return &e
}
