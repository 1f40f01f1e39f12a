package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// shape is what the syntax around the references of an expression tells, beyond
// the static traversals that HCL reports. It lets an edge lead to one instance
// and not to all, and spares a block the outputs that nobody reads.
type shape struct {
	// indexes and attributes are keyed by the root of a reference. The first
	// holds the expression in its brackets, the second what is read of each element.
	indexes    map[*hcl.Traverser]hcl.Expression
	attributes map[*hcl.Traverser]hcl.Traversal
	calls      []*hclsyntax.FunctionCallExpr
}

func shapeOf(expr hclsyntax.Expression) (s shape) {
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics { // it returns none
		s.visit(node)
		return nil
	})
	return s
}

func (s *shape) visit(node hclsyntax.Node) {
	switch node := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		s.calls = append(s.calls, node)
	case *hclsyntax.IndexExpr:
		if at, ok := startOfReference(node.Collection); ok {
			if s.indexes == nil {
				s.indexes = map[*hcl.Traverser]hcl.Expression{}
			}
			s.indexes[at] = node.Key
		}
	case *hclsyntax.RelativeTraversalExpr:
		if index, ok := node.Source.(*hclsyntax.IndexExpr); ok {
			s.reads(index.Collection, node.Traversal[0])
		}
	case *hclsyntax.SplatExpr:
		if each, ok := node.Each.(*hclsyntax.RelativeTraversalExpr); ok && each.Source == node.Item {
			s.reads(node.Source, each.Traversal[0])
		}
	case *hclsyntax.ForExpr:
		if _, ok := startOfReference(node.CollExpr); ok {
			s.reads(node.CollExpr, attributesOf(node.ValVar, node.KeyExpr, node.ValExpr, node.CondExpr)...)
		}
	}
}

// reads notes which attributes of a collection's elements are read. A step with no name
// stands for all of them.
func (s *shape) reads(collection hclsyntax.Expression, steps ...hcl.Traverser) {
	unnamed := func(step hcl.Traverser) bool { return stepName(hcl.Traversal{step}, 0) == "" }
	if at, ok := startOfReference(collection); ok && !slices.ContainsFunc(steps, unnamed) {
		if s.attributes == nil {
			s.attributes = map[*hcl.Traverser]hcl.Traversal{}
		}
		s.attributes[at] = append(hcl.Traversal{}, steps...)
	}
}

func attributesOf(variable string, exprs ...hclsyntax.Expression) (steps hcl.Traversal) {
	for _, expr := range exprs {
		if expr == nil {
			continue
		}
		for _, traversal := range expr.Variables() {
			if traversal.RootName() == variable {
				steps = append(steps, traversal[min(1, len(traversal)-1)]) // the root has no name as a step
			}
		}
	}
	return steps
}

func startOfReference(expr hclsyntax.Expression) (*hcl.Traverser, bool) {
	reference, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	if !ok {
		return nil, false
	}
	return start(reference.Traversal), true
}

// start tells a reference from all others. Its offset would not: escapes shift
// those within a string of JSON.
func start(traversal hcl.Traversal) *hcl.Traverser { return &traversal[0] }

// stepName returns the name that step i of a traversal selects, as .name or
// ["name"], or else nothing.
func stepName(traversal hcl.Traversal, i int) string {
	if i >= len(traversal) {
		return ""
	}
	switch step := traversal[i].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String && step.Key.IsKnown() && !step.Key.IsNull() {
			return step.Key.AsString()
		}
	}
	return ""
}

// isLiteral recognises the commonest expressions without walking them.
func isLiteral(expr hcl.Expression) bool {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return true
	case *hclsyntax.TemplateExpr:
		return !slices.ContainsFunc(expr.Parts, func(part hclsyntax.Expression) bool { return !isLiteral(part) })
	}
	return false
}

func isInstanceName(root string) bool { return root == "each" || root == "count" }

func mentionsInstance(expr hcl.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(t hcl.Traversal) bool { return isInstanceName(t.RootName()) })
}
