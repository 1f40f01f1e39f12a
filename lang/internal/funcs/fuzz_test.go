package funcs

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tend/tend/lang/internal/source"
)

func FuzzCall(f *testing.F) {
	for i, text := range corpus(f) {
		if i%4 == 0 {
			f.Add(text)
		}
	}
	w := newWorld(f)
	f.Fuzz(func(t *testing.T, text string) {
		expr, diags := source.ParseExpression("fuzz", []byte(text))
		if diags.HasErrors() || len(text) > 300 || hasOperators(expr) {
			return
		}
		v, diags := expr.Value(w.ctx)
		if shown := allText(diags); strings.Contains(shown, "runtime error") || strings.Contains(shown, "goroutine ") {
			t.Fatal(shown)
		}
		if !diags.HasErrors() && !v.IsWhollyKnown() && !strings.Contains(text, "unknown") {
			t.Fatalf("known arguments gave %#v", v)
		}
	})
}

// hasOperators finds what is HCL's to get right, not this package's.
func hasOperators(expr hcl.Expression) (found bool) {
	_ = hclsyntax.VisitAll(expr.(hclsyntax.Expression), func(node hclsyntax.Node) hcl.Diagnostics {
		switch node.(type) {
		case *hclsyntax.BinaryOpExpr, *hclsyntax.ConditionalExpr:
			found = true
		}
		return nil
	})
	return found
}
