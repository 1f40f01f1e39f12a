package lang

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/lang/config"
)

// checkScope refuses facts in a block with cluster scope: every host must give it
// the same arguments, whichever of them is the coordinator.
func (v *visit) checkScope(lifecycle arguments) {
	b := v.decl.Block
	for _, argument := range b.Resource.Lifecycle {
		if argument.Field.Name == "scope" && (argument.PerInstance || argument.FromHost()) {
			v.errorf(argument.Range(), "Invalid scope", "A block has one scope, on all hosts, so that cannot use each, count or host.")
		}
	}
	if lifecycle.target.(*spec.Lifecycle).Scope != resource.ClusterScope {
		return
	}
	for s := v.scope; s.call != nil; s = s.call.scope {
		if slices.ContainsFunc(s.semaphores, func(s spec.Semaphore) bool { return s.Name != "" }) {
			v.errorf(v.decl.Range, "Cluster scope within a slot", "%s holds a cluster semaphore until %s has converged, for which the "+
				"coordinator may need that very slot. Move it out of the module, and have the module depend on it.", s.call.decl.Name, v.decl.Name)
		}
	}
	expressions := []*config.Expr{b.Count, b.ForEach}
	for _, argument := range slices.Concat(b.Resource.Arguments, b.Resource.Lifecycle) {
		if argument.Field != config.LifecycleSchema.Field(argument.Field.Name) || argument.Field.Name == "run_on" {
			expressions = append(expressions, argument.Expr) // a hook may well name the host that runs it
		}
	}
	for _, expression := range expressions {
		if expression.FromHost() {
			v.errorf(expression.Range(), "Facts in cluster scope",
				"%s runs once, on whichever host is the coordinator, so its arguments cannot use host.*, nor a value that is made from it.", v.decl.Name)
		}
	}
}

// inheritLifecycle gives a vertex what its lifecycle takes from the blocks around it.
func (v *visit) inheritLifecycle(vertex *spec.Vertex) {
	own := vertex.Lifecycle
	if own.Semaphores == nil && own.Scope != resource.ClusterScope && v.scope.call == nil {
		return
	}
	semaphores := withSpan(own.Semaphores, v.node.address())
	for s := v.scope; s.call != nil; s = s.call.scope {
		semaphores, vertex.Unknown = append(semaphores, s.semaphores...), vertex.Unknown || s.semaphoresUnknown
	}
	if semaphores == nil && own.Scope != resource.ClusterScope {
		return
	}
	lifecycle := *own
	lifecycle.Semaphores, vertex.Lifecycle = semaphores, &lifecycle
	if own.Scope == resource.ClusterScope {
		lifecycle.RunOn.Among = v.node.among()
	}
}

// among returns the nearest block around a node that facts decide on. Only the
// hosts that have that block can coordinate what is in it.
func (n *node) among() string {
	for ; n != nil; n = n.scope.call {
		if b := n.decl.Block; b.When.FromHost() || b.Count.FromHost() || b.ForEach.FromHost() {
			return n.address()
		}
	}
	return ""
}

func withSpan(semaphores []spec.Semaphore, address string) []spec.Semaphore {
	semaphores = slices.Clone(semaphores)
	for i := range semaphores {
		if semaphores[i].Name != "" {
			semaphores[i].Span = address
		}
	}
	return semaphores
}

func (v *visit) moduleSemaphores(ctx *hcl.EvalContext) (semaphores []spec.Semaphore, semaphoresUnknown bool) {
	list := v.decl.Block.Semaphores
	if len(list) == 0 {
		return nil, false
	}
	lifecycle := &spec.Lifecycle{}
	decoded := arguments{target: lifecycle}
	v.decode(&decoded, list, ctx, everyArgument)
	return withSpan(lifecycle.Semaphores, v.node.address()), decoded.unknown
}

// setSemaphores gives the instance of a module its semaphores, and has its blocks
// evaluated again if those are new.
func (p *Program) setSemaphores(s *scope, semaphores []spec.Semaphore, semaphoresUnknown bool) {
	if s.semaphoresUnknown == semaphoresUnknown && slices.Equal(s.semaphores, semaphores) {
		return
	}
	s.semaphores, s.semaphoresUnknown = semaphores, semaphoresUnknown
	s.walk(func(n *node) {
		if b := n.decl.Block; b != nil && b.Resource != nil {
			n.evaluatedAt = 0
			p.enqueue(n)
		}
	})
}
