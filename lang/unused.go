package lang

import (
	"slices"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/lang/config"
)

// A block with no instance here may have one on another host. Its body is not evaluated,
// since its condition may be what makes that safe. But a constant is the same everywhere.

// checkConstants looks for errors in the constant arguments of a resource or data block.
func (v *visit) checkConstants() {
	r := v.decl.Block.Resource
	defaults := v.defaults(r.Kind)
	v.checkConstantsOf(arguments{target: defaults.resource}.into(r.New(), r.Schema), r.Arguments)
	v.checkConstantsOf(arguments{target: defaults.lifecycle}.into(&engine.Lifecycle{}, lifecycleSchema), r.Lifecycle)
}

func (v *visit) checkConstantsOf(into arguments, list []config.Argument) {
	v.decode(&into, list, v.scope.base, constantArgument)
	if list != nil && !slices.ContainsFunc(list, func(a config.Argument) bool { return !a.Constant }) {
		v.validate(&into, list)
	}
}

// checkUnusedModule does so for all that is in a module, unless an instance has it evaluated.
func (v *visit) checkUnusedModule() {
	if !slices.ContainsFunc(v.block.children, func(child *scope) bool { return !child.tentative }) {
		v.found = append(v.found, v.constantProblems(v.decl.Block.Module)...)
	}
}

func (p *Program) constantProblems(m *config.Module) []problem {
	found, known := p.inConstants[m]
	if known || m == nil {
		return found
	}
	s := &scope{module: m}
	for _, d := range m.Decls {
		v := visit{Program: p, node: &node{decl: d, scope: s}}
		switch {
		case d.Broken:
		case d.Variable != nil && d.Variable.Argument != nil && d.Variable.Argument.Constant:
			argument := d.Variable.Argument
			v.typed(givenValue{value: v.eval(argument, nil), at: argument.Range().Ptr()})
		case d.Block != nil && d.Block.Resource != nil:
			v.checkConstants()
		case d.Block != nil:
			v.found = p.constantProblems(d.Block.Module)
		}
		found = append(found, v.found...)
	}
	p.inConstants[m] = found
	return found
}
