package lang

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/lang/config"
)

// instance is one resource or data source.
type instance struct {
	vertex *engine.Vertex
	each   cty.Value
	// arguments are those that anything refers to. value adds the outputs in produced.
	arguments map[string]cty.Value
	value     cty.Value
	produced  *produced
	// valued says that value is up to date with the arguments.
	valued   bool
	problems []problem
	// text is its share of [maxText].
	text int
}

// succeeding takes over the value of the instance that this replaces, if any, so
// that evaluation can stop where it stays the same.
func (in *instance) succeeding(old *instance) *instance {
	if old != nil {
		in.value = old.value
	}
	return in
}

// body is a block's body with all decoded that is the same in every instance.
type body struct {
	ctx                 *hcl.EvalContext
	frame               frame
	resource, lifecycle arguments
	// ownLifecycle says that the lifecycle differs between instances.
	ownLifecycle bool
	problems     []problem
}

// resource evaluates a resource or data block.
func (v *visit) resource() {
	state := v.block
	ctx := v.context(v.scope, &v.decl.Reads)
	old, bodyStale := state.expansion.elements, v.stale(v.node, &v.decl.Reads)
	elements := v.elements(ctx)
	state.instances = carryOver(old, state.instances, elements, v.release)
	switch v.next.state {
	case absent:
		v.vertices = nil
		v.checkConstants()
	case expanded:
		v.instantiate(elements, ctx, bodyStale)
	default:
		v.checkBody(ctx)
		f := v.frame(ctx)
		v.placeholder(f.after, f.before)
		v.vertices = append(v.vertices, f.joins()...)
	}
	if r := v.decl.Block.Resource; r.Attributes != nil {
		for _, in := range state.instances {
			v.changed = v.revalue(in, r) || v.changed
		}
		if v.changed {
			v.value = v.next.collect(v.decl.Block, func(i int) cty.Value { return state.instances[i].value })
		}
	}
}

// instantiate brings the instances up to date. One is evaluated again only if
// its each.value or something that the body reads has changed.
func (v *visit) instantiate(elements []element, ctx *hcl.EvalContext, bodyStale bool) {
	b := &body{ctx: ctx, frame: v.frame(ctx)}
	if len(elements) > 0 {
		v.decodeShared(b)
	} else {
		v.checkConstants()
	}
	v.vertices = make([]*engine.Vertex, 0, len(elements)+3)
	single := !v.decl.Block.Multiple() // its own edges include those of the header
	for i, e := range elements {
		in := v.block.instances[i]
		if in == nil || bodyStale || v.expandedAnew && (single || e.value != cty.NilVal && !in.each.RawEquals(e.value)) {
			v.release(in)
			in = v.newInstance(e, b).succeeding(in)
			v.text += int64(in.text)
			v.block.instances[i] = in
		}
		v.vertices, v.found = append(v.vertices, in.vertex), append(v.found, in.problems...)
	}
	if v.decl.Block.Resource.Verified && len(elements) > 0 {
		v.addGate(b)
	}
	v.vertices = append(v.vertices, b.frame.joins()...)
}

// release takes an instance that is going, if there is one, off the limit on text.
func (p *Program) release(in *instance) {
	if in != nil {
		p.text -= int64(in.text)
	}
}

func (v *visit) decodeShared(b *body) {
	r, defaults := v.decl.Block.Resource, v.defaults(v.decl.Block.Resource.Kind)
	b.problems = v.collecting(func() {
		b.resource = arguments{target: defaults.resource, wanted: r.Attributes}.into(r.New(), r.Schema)
		v.decode(&b.resource, r.Arguments, b.ctx, blockArgument)
	})
	b.lifecycle = arguments{target: defaults.lifecycle}
	defer func() { b.problems = append(b.problems, v.collecting(func() { v.checkScope(b.lifecycle) })...) }()
	if r.Lifecycle == nil {
		return
	}
	b.lifecycle = b.lifecycle.into(&engine.Lifecycle{}, lifecycleSchema)
	b.problems = append(b.problems, v.collecting(func() {
		v.decode(&b.lifecycle, r.Lifecycle, b.ctx, blockArgument)
		b.ownLifecycle = slices.ContainsFunc(r.Lifecycle, instanceArgument)
		if !b.ownLifecycle {
			v.validate(&b.lifecycle, r.Lifecycle)
		}
	})...)
}

// collecting returns the problems of a step instead of adding them to the node's.
func (v *visit) collecting(step func()) []problem {
	outer := v.found
	v.found = nil
	defer func() { v.found = outer }()
	step()
	return v.found
}

func (v *visit) newInstance(e element, b *body) *instance {
	block := v.decl.Block
	r := block.Resource
	vertex := &engine.Vertex{
		Address: v.address() + e.suffix(block), Place: v.place(), Kind: r.Kind.Kind,
		Dir: v.scope.module.Dir, WantOutputs: r.WantOutputs,
	}
	if r.Verified {
		vertex.Gate = v.address() + gateSuffix
	}
	in := &instance{vertex: vertex, each: e.value}
	ctx := e.context(b.ctx, block)

	var checks verdict
	in.problems = v.collecting(func() {
		vertex.After, vertex.Before = v.forInstance(b.frame, ctx)
		checks = v.check(r.Preconditions, ctx)
	})
	inArguments := append(slices.Clip(b.problems), v.collecting(func() { v.fill(in, b, ctx) })...)
	vertex.Unknown = vertex.Unknown || checks.unknown
	if checks.messages != nil {
		// A precondition may exist to explain just such errors.
		vertex.Err = errors.New("precondition failed: " + strings.Join(checks.messages, "; "))
	} else if in.problems != nil || inArguments != nil {
		in.problems = append(in.problems, inArguments...)
		vertex.Err, vertex.Unknown = v.failure(in.problems), true
	}
	for i := range in.problems {
		in.problems[i].address = vertex.Address
	}
	return in
}

// fill decodes what differs between instances.
func (v *visit) fill(in *instance, b *body, ctx *hcl.EvalContext) {
	r := v.decl.Block.Resource
	resource, lifecycle := b.resource, b.lifecycle
	if v.text > maxText {
		v.errorf(v.decl.Range, "Program too large", "The arguments of all instances hold more text than the limit of 2 GiB. "+
			"A file's source is streamed, and does not count.")
		resource = arguments{target: r.New(), unknown: true}
	} else if v.decl.Block.Multiple() {
		resource = resource.into(r.New(), r.Schema)
		v.decode(&resource, r.Arguments, ctx, instanceArgument)
	}
	v.validate(&resource, r.Arguments)
	if b.ownLifecycle {
		lifecycle = lifecycle.into(&engine.Lifecycle{}, lifecycleSchema)
		v.decode(&lifecycle, r.Lifecycle, ctx, instanceArgument)
		v.validate(&lifecycle, r.Lifecycle)
	}
	vertex := in.vertex
	vertex.Resource, vertex.Lifecycle = resource.target.(engine.Resource), lifecycle.target.(*engine.Lifecycle)
	vertex.Unknown, vertex.Sensitive = resource.unknown || lifecycle.unknown, resource.sensitive
	in.arguments, in.text = resource.values, resource.text
	v.situate(vertex)
	if lifecycle.sensitive != nil {
		vertex.Sensitive = append(slices.Clip(vertex.Sensitive), sensitiveLifecycle)
	}
	if r.Sensitive != nil {
		sensitive, known := v.boolean(v.eval(r.Sensitive, ctx), r.Sensitive.Range(), "sensitive")
		vertex.Unknown = vertex.Unknown || !known
		if sensitive {
			vertex.Sensitive = append(slices.Clip(vertex.Sensitive), "sensitive")
		}
	}
}

// sensitiveLifecycle stands among a vertex's sensitive arguments for any of its lifecycle.
const sensitiveLifecycle = "lifecycle"

// addGate adds the join that runs verify. All that follows the block follows it.
func (v *visit) addGate(b *body) {
	lifecycle := b.lifecycle.target.(*engine.Lifecycle)
	gate := &engine.Vertex{Address: v.address() + gateSuffix, Place: v.place(), Dir: v.scope.module.Dir}
	if !lifecycle.Verify.IsZero() {
		gate.Lifecycle = &engine.Lifecycle{Verify: lifecycle.Verify, Timeout: lifecycle.Timeout}
	}
	seen := map[string]bool{}
	for _, member := range v.vertices {
		if member.Sensitive != nil {
			gate.Sensitive = []string{"verify"} // the command may print what it checks
		}
		for _, edge := range member.Before {
			if !seen[edge.Address] {
				seen[edge.Address] = true
				gate.Before = append(gate.Before, engine.Edge{Address: edge.Address})
			}
		}
	}
	v.vertices = append(v.vertices, gate)
}

// checkBody looks for errors in a block whose instances are not known. The body
// may never be evaluated at all, so only a check of the program goes beyond constants.
func (v *visit) checkBody(ctx *hcl.EvalContext) {
	if (v.options.Partial || v.options.Elsewhere) && v.next.state == unknown {
		b := &body{ctx: ctx}
		v.decodeShared(b)
		v.found = append(v.found, v.newInstance(unknownElement, b).problems...)
		return
	}
	v.checkConstants()
}

// revalue builds what a reference to an instance gives, and reports whether that
// has changed.
func (v *visit) revalue(in *instance, r *config.Resource) bool {
	produced := v.outputsOf(in.vertex, v.node)
	if in.valued && in.produced == produced {
		return false
	}
	in.produced, in.valued = produced, true
	attributes := make(map[string]cty.Value, len(r.Attributes))
	for name := range r.Attributes {
		if field := r.Schema.Field(name); field == nil {
			attributes[name] = v.output(in, r.OutputSchema.Field(name))
		} else if value, ok := in.arguments[name]; ok {
			attributes[name] = value
		} else {
			attributes[name] = field.Omitted()
		}
	}
	old := in.value
	in.value = cty.ObjectVal(attributes)
	return old == cty.NilVal || !old.RawEquals(in.value)
}
