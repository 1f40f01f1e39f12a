// Package safeexpr rewrites HCL's expressions into ones that give the same values, but
// cannot run away, lose the mark of a secret, or quote one in an error.
package safeexpr

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Rewrite returns a bounded copy of a native expression, which any number of goroutines
// may evaluate. Any other, which is JSON taken as data, is returned as it is.
func Rewrite(expr hcl.Expression) hcl.Expression {
	if native, ok := expr.(hclsyntax.Expression); ok {
		return rewriteWhole(native)
	}
	return expr
}

func rewriteWhole(expr hclsyntax.Expression) hclsyntax.Expression {
	metered := false
	body := rewriter{metered: &metered}.rewrite(expr)
	if metered {
		return &root{expr, body}
	}
	return body
}

// rewriter knows what lies around an expression.
type rewriter struct {
	// metered is set once the whole turns out to need a meter. Most expressions need none.
	metered *bool
	// dropsErrors says that something around it may ignore its error.
	dropsErrors bool
	// around are the loops, outermost first, for each of whose elements it is
	// bound to be evaluated.
	around []*loop
}

// repetition counts the innermost loops that evaluate an expression the same way
// in every iteration, and so multiply its steps by their lengths.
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
		*r.metered = *r.metered || r.dropsErrors
		return &template{TemplateExpr: e, parts: r.all(e.Parts)}
	case *hclsyntax.ConditionalExpr:
		r.dropsErrors = true
		return &conditional{e, r.rewrite(e.Condition), r.rewrite(e.TrueResult), r.rewrite(e.FalseResult)}
	case *hclsyntax.IndexExpr:
		return &index{e, r.rewrite(e.Collection), r.rewrite(e.Key)}
	case *hclsyntax.FunctionCallExpr:
		return r.call(e)
	case *hclsyntax.BinaryOpExpr:
		r.dropsErrors = true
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
		*r.metered = true // for the context of its own, by which HCL tells its evaluations apart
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
	*r.metered = true
	l := &loop{ForExpr: e, collection: r.rewrite(e.CollExpr), repetition: r.repetition(e.CollExpr)}
	r.around = append(slices.Clip(r.around), l)
	if e.CondExpr != nil {
		r.around = nil
	}
	l.condition, l.key, l.value = r.rewrite(e.CondExpr), r.rewrite(e.KeyExpr), r.rewrite(e.ValExpr)
	return l
}

func (r rewriter) call(e *hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	rewritten := *e
	switch e.Name {
	case "try":
		r.around, r.dropsErrors = nil, true
	case "can":
		r.dropsErrors = true
	case "templatefile", "templatestring":
		*r.metered = true
	case "range", "setproduct":
		*r.metered = true
		rewritten.Args = r.all(e.Args)
		return &generator{&rewritten, r.repetition(e)}
	case "optional": // in a type constraint, whose reader evaluates the default by itself
		if len(e.Args) == 2 {
			rewritten.Args = []hclsyntax.Expression{r.rewrite(e.Args[0]), rewriteWhole(e.Args[1])}
			return &rewritten
		}
	}
	rewritten.Args = r.all(e.Args)
	return &rewritten
}

func (r rewriter) object(e hclsyntax.ObjectConsExpr) hclsyntax.Expression {
	e.Items = slices.Clone(e.Items)
	for i, item := range e.Items {
		e.Items[i] = hclsyntax.ObjectConsItem{KeyExpr: r.rewrite(item.KeyExpr), ValueExpr: r.rewrite(item.ValueExpr)}
	}
	return &e
}
