package lang

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine"
)

// call evaluates a module block: it makes and drops scopes, whose nodes do the rest.
func (v *visit) call() {
	b, state := v.decl.Block, v.block
	ctx := v.context(v.scope, &v.decl.Reads)
	old := state.expansion.elements
	elements := v.elements(ctx)
	for _, phantom := range state.children[len(old):] {
		v.drop(phantom)
	}
	state.children = carryOver(old, state.children, elements, v.drop)
	v.vertices = nil
	if v.next.state == absent {
		return
	}

	f := v.frame(ctx)
	semaphores, unsure := v.moduleSemaphores(ctx)
	for i, e := range elements {
		child := v.enter(state.children[i], e)
		v.bestow(child, semaphores, unsure)
		state.children[i] = child
		after, before := v.forInstance(f, e.context(ctx, b))
		v.enclose(child.address, after, before)
		v.addModuleGates(child.address, e.context(ctx, b))
	}
	if v.next.state != expanded {
		v.standIn(f)
	}
	v.vertices = append(v.vertices, f.joins()...)
}

// enter returns the scope of an instance, made or brought up to date.
func (v *visit) enter(child *scope, e element) *scope {
	b := v.decl.Block
	if child == nil {
		child = v.newScope(b.Module, v.node, v.address()+e.suffix(b))
	} else if b.ForEach != nil && v.expandedAnew && !child.element.value.RawEquals(e.value) {
		for _, d := range b.Module.Decls {
			if d.Variable != nil {
				v.enqueue(child.node(d))
			}
		}
	}
	child.element = e
	return child
}

// enclose adds the joins around one instance of a module, where anything needs them.
func (v *visit) enclose(address string, after, before []engine.Edge) {
	m := v.decl.Block.Module
	if m.Entry {
		v.vertices = append(v.vertices, &engine.Vertex{Address: address + startSuffix, Place: v.place(), After: after})
	}
	if m.Exit {
		exit := &engine.Vertex{Address: address, Place: v.place(), Before: before}
		if m.Entry {
			exit.After = []engine.Edge{{Address: address + startSuffix}}
		}
		v.vertices = append(v.vertices, exit)
	}
}

// addModuleGates adds the joins that run the verify of one instance. While the command is
// unknown there are none, and the instance waits for what it is made from.
func (v *visit) addModuleGates(address string, ctx *hcl.EvalContext) {
	lifecycle := &engine.Lifecycle{}
	decoded := arguments{target: lifecycle}
	v.decode(&decoded, v.decl.Block.Verify, ctx, everyArgument)
	if lifecycle.Verify.IsZero() {
		return
	}
	for _, suffix := range []string{engine.GateSuffix, secondGateSuffix} {
		v.vertices = append(v.vertices, &engine.Vertex{
			Address: address + suffix, Place: v.place(), Dir: v.scope.module.Dir, Lifecycle: lifecycle, Sensitive: decoded.sensitive,
			Verifies: engine.ModuleGate{Module: address, Second: suffix == secondGateSuffix},
		})
	}
}

// standIn holds the place of a module whose instances are not known.
func (v *visit) standIn(f frame) {
	b := v.decl.Block
	placeholder := v.placeholder(f.after, f.before)
	if !b.Multiple() && b.Module.Entry {
		start := &engine.Vertex{Address: v.address() + startSuffix, Place: v.place(), After: f.after}
		placeholder.After = []engine.Edge{{Address: start.Address}}
		v.vertices = append(v.vertices, start)
	}
	if (v.options.Elsewhere || v.options.Partial && v.next.state == unknown) && v.found == nil {
		phantom := v.enter(nil, anyElement(b))
		phantom.phantom, phantom.tentative = true, phantom.tentative || v.next.state == undecided
		v.block.children = append(v.block.children, phantom)
	}
}

// result evaluates a module block's value from the outputs of its instances.
func (v *visit) result() {
	r := v.decl.Result
	call := v.scope.node(r.Call)
	x := call.block.expansion
	var after []engine.Edge
	if x.state == unknown || x.state == undecided {
		after = []engine.Edge{{Address: call.address()}}
	} else if v.decl.Ordered {
		after = []engine.Edge{{Address: call.address() + startSuffix}}
	}
	v.set(x.collect(r.Call.Block, func(i int) cty.Value {
		outputs := make(map[string]cty.Value, len(r.Outputs))
		for _, decl := range r.Outputs {
			output := call.block.children[i].node(decl)
			outputs[decl.Label] = output.value
			if output.isVertex() {
				after = append(after, engine.Edge{Address: output.address()})
			}
		}
		return cty.ObjectVal(outputs)
	}))
	v.join(after)
}
