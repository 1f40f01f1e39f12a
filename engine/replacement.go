package engine

import (
	"slices"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/wiring"
	"github.com/tend/tend/graph"
)

// Reverts come first, since what has left may be in the way of what is to come. But a
// resource whose path has changed is created before it is destroyed, if nothing needs the
// old place: should the new one fail, the host still has the old.

// orderReplacements puts such reverts after the new resource and its direct dependents.
// The vertices start with the reverts, and are in order before and after.
func (p *Program) orderReplacements(vertices []*sched.Vertex, edges []sched.Edge) ([]*sched.Vertex, []sched.Edge) {
	if !slices.ContainsFunc(p.reverts, func(n *node) bool { return p.replacementOf(n) != nil }) {
		return vertices, edges
	}
	g := graph.New(vertices)
	ids := make(map[*sched.Vertex]graph.ID, len(vertices))
	for id, v := range vertices {
		ids[v] = graph.ID(id)
	}
	for _, edge := range edges {
		g.Link(ids[edge.From], ids[edge.To])
	}
	var wanted []graph.Edge
	for _, revert := range p.revertsThatCanWait(g) {
		replacement := p.replacementOf(p.nodeOf(g.Node(revert)))
		if replacement == nil {
			continue
		}
		id := ids[replacement.state]
		for _, first := range append([]graph.ID{id}, g.Successors(id)...) {
			wanted = append(wanted, graph.Edge{From: first, To: revert})
		}
	}
	for i, added := range g.LinkAcyclic(wanted) {
		if added {
			edges = append(edges, sched.Edge{From: g.Node(wanted[i].From), To: g.Node(wanted[i].To)})
		}
	}
	order, _ := g.Order()
	ordered := make([]*sched.Vertex, len(order))
	for i, id := range order {
		ordered[i] = g.Node(id)
	}
	return ordered, edges
}

// replacementOf returns the node that has the address of a revert, and another path.
func (p *Program) replacementOf(revert *node) *node {
	live := p.nodes[revert.vertex.Address]
	if revert.orphan == nil || revert.claims.Real == "" || live == nil || live.claims.Real == "" {
		return nil
	}
	return live
}

// revertsThatCanWait returns those that are in nobody's way, nor is any that follows them.
func (p *Program) revertsThatCanWait(g *graph.Graph[*sched.Vertex]) (reverts []graph.ID) {
	occupied := p.engine.occupiedPaths()
	mustHurry := make([]bool, g.Len())
	for id := graph.ID(len(p.reverts)) - 1; id >= 0; id-- {
		n := p.nodeOf(g.Node(id))
		mustHurry[id] = p.engine.mayBeInTheWay(n.claims, occupied) ||
			slices.ContainsFunc(g.Successors(id), func(next graph.ID) bool { return mustHurry[next] })
		if !mustHurry[id] {
			reverts = append(reverts, id)
		}
	}
	return reverts
}

// occupiedPaths returns those at or below which some graph has a claim.
func (e *Engine) occupiedPaths() map[resource.Thing]bool {
	occupied := map[resource.Thing]bool{}
	for _, p := range e.programs {
		for thing := range p.holdings {
			for more := thing.IsPath(); more && !occupied[thing]; thing, more = thing.Parent() {
				occupied[thing] = true
			}
		}
	}
	return occupied
}

func (e *Engine) mayBeInTheWay(claims wiring.ClaimSet, occupied map[resource.Thing]bool) bool {
	if claims.Real == "" {
		return claims.Owned > 0 // a service may have a port, and a package a file
	}
	path := resource.Path(claims.Real)
	for dir, more := path.Parent(); more; dir, more = dir.Parent() {
		if slices.ContainsFunc(e.declared(dir, nil), holder.reachesBelow) {
			return true
		}
	}
	return occupied[path] || occupied[resource.Path(claims.Written)]
}

// reachesBelow is false for one that wants only a directory and its attributes.
func (h holder) reachesBelow() bool {
	return slices.ContainsFunc(h.Claims, func(c resource.Claim) bool {
		plain := []string{resource.PartWhole, resource.PartUse, resource.PartMode, resource.PartOwner, resource.PartGroup}
		return c.Want != resource.WantDirectory && !slices.Contains(plain, c.Part)
	})
}
