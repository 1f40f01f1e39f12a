package lang

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/lang/config"
	"github.com/tend/tend/lang/internal/funcs"
	"github.com/tend/tend/lang/internal/source"
)

// Outputs returns the values of the root module's outputs, which may be unknown
// or sensitive. It returns nil if none has changed since the last call.
func (p *Program) Outputs() map[string]cty.Value {
	if !p.outputsChanged {
		return nil
	}
	p.outputsChanged = false
	outputs := map[string]cty.Value{}
	for i := range p.root.nodes {
		if n := &p.root.nodes[i]; n.isRootOutput() {
			outputs[n.decl.Label] = n.value
		}
	}
	return outputs
}

const expressionName = "expression"

// Eval evaluates an expression in the root module of a program that was loaded
// with [Options.Inspect]. The value may be unknown or sensitive.
func (p *Program) Eval(text string) (value cty.Value, problems spec.Diagnostics) {
	p.inputs.contents[expressionName] = answer[[]byte]{value: []byte(text)}
	parsed, diags := source.ParseExpression(expressionName, []byte(text))
	if diags.HasErrors() {
		return cty.DynamicVal, p.describe(problemsOf(diags, ""))
	}
	expr, reads, diags := p.config.Bind(parsed)
	v := p.newVisit(&node{scope: p.root, decl: &config.Decl{Name: "the expression", Range: parsed.Range()}})
	v.problems, value = problemsOf(diags, ""), cty.DynamicVal
	v.guard(func() { value = v.bounded(v.eval(expr, p.context(p.root, &reads)), expr) })
	return value, p.describe(v.problems)
}

// Function describes a function of the language.
type Function = funcs.Doc

// Functions describes every function, by group and name.
func Functions() []Function { return funcs.Docs() }
