package engine

import (
	"slices"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/graph"
)

// revertPrefix keeps the names of reverts apart from addresses.
const revertPrefix = "revert:"

// revertGraph returns the reverts as vertices in order, dependents first, and
// with edges to the live vertices that a removed resource used to refresh.
func (p *Program) revertGraph() ([]*sched.Vertex, []sched.Edge) {
	old := p.reverts
	for _, n := range old {
		n.retired = true
	}
	defer p.removeRetired(old)
	if p.reverts = p.revertNodes(); p.reverts == nil {
		return nil, nil
	}

	w := p.wireReversed(p.reverts)
	formerGates, edges := p.wireGates(w)
	p.reverts = append(p.reverts, formerGates...)
	p.stageReverts()
	vertices := make([]*sched.Vertex, len(w.order))
	for i, id := range w.order {
		vertices[i] = p.reverts[id].state
	}
	for _, link := range w.Links {
		edges = append(edges, sched.Edge{From: p.reverts[link.From].state, To: p.reverts[link.To].state})
	}
	listeners := p.listeners()
	for _, n := range p.reverts {
		if n.departure == nil {
			continue
		}
		for _, live := range p.formerListeners(n.vertex.Address, n.vertex.Before, listeners, map[string]bool{}) {
			edges = append(edges, sched.Edge{From: n.state, To: live.state, Type: sched.Refreshes})
		}
	}
	return vertices, edges
}

// listeners returns, by address, the live nodes that it refreshes or would refresh.
func (p *Program) listeners() map[string][]*node {
	listeners := map[string][]*node{}
	for _, n := range p.live {
		for _, edge := range n.vertex.After {
			if edge.Refresh {
				listeners[edge.Address] = append(listeners[edge.Address], n)
			}
		}
		for _, edge := range n.vertex.Before {
			if live := p.nodes[edge.Address]; live != nil && edge.Refresh && n.vertex.IsJoin() {
				listeners[n.vertex.Address] = append(listeners[n.vertex.Address], live)
			}
		}
	}
	return listeners
}

// formerListeners returns the live nodes that a removed vertex refreshed, also
// through joins that have left with it, as those of a module's instance do. As a
// revert may fail and block them, they include a join only if that has a listener.
func (p *Program) formerListeners(address string, before []Edge, listeners map[string][]*node, seen map[string]bool) []*node {
	former := slices.Clone(listeners[address])
	for _, edge := range before {
		if !edge.Refresh || seen[edge.Address] {
			continue
		}
		seen[edge.Address] = true
		if live := p.nodes[edge.Address]; live != nil {
			if !live.vertex.IsJoin() || listeners[edge.Address] != nil {
				former = append(former, live)
			}
		} else if d := p.departures[joinKey(edge.Address)]; d != nil {
			former = append(former, p.formerListeners(edge.Address, d.record.Before, listeners, seen)...)
		}
	}
	return former
}

// revertNodes returns a node for each revert, and a join for everything else that
// an order between two of them may lead through. It is nil with no revert to do.
func (p *Program) revertNodes() []*node {
	departures := p.sortedDepartures()
	if !slices.ContainsFunc(departures, func(d *departure) bool { return d.state == reverting }) {
		return nil
	}
	var nodes []*node
	for _, d := range departures {
		if d.state == reverting {
			nodes = append(nodes, p.revertNode(d))
		} else {
			nodes = append(nodes, p.revertJoin(d.key, record{Address: d.record.Address, After: d.record.After, Before: d.record.Before}))
		}
	}
	for _, n := range p.live {
		if v := n.vertex; v.IsJoin() || v.isData() {
			nodes = append(nodes, p.revertJoin(n.key, record{Address: v.Address, After: v.After, Before: v.Before}))
		}
	}
	return nodes
}

func (p *Program) stageReverts() {
	stage := sched.Early
	if p.engine.isAgent() && (p.loads > 1 || p.summarised) && !p.uninstalling {
		stage = sched.Normal // it has repairs to make, which must not wait for a revert
	}
	for _, n := range p.reverts {
		n.retired, n.state.Spec.Stage, n.state.Spec.Reverts = false, stage, true
	}
}

func (p *Program) revertNode(d *departure) *node {
	if n := p.nodes[revertPrefix+d.key]; n != nil && n.departure == d {
		return n
	}
	p.scrubber.Add(d.record.secrets()...)
	n := p.newNode(revertPrefix+d.key, d.record.vertex(p.engine.kinds), sched.Start)
	n.departure, n.claims, n.record = d, d.claims, d.key
	n.key, n.state.Spec.Key = d.identity(), d.claims.exclusionKey(d.identity())
	n.state.Spec.Placeholder = false
	return n
}

func (p *Program) revertJoin(key string, r record) *node {
	return p.newNode(revertPrefix+"join:"+key, r.vertex(nil), 0)
}

// takeOverRevert passes on the refreshes that an unfinished revert may owe to the
// resource that is back.
func (p *Program) takeOverRevert(heir *node) {
	if len(p.notes) == 0 {
		return
	}
	name := revertPrefix + heir.record
	if revert := p.nodes[name]; revert != nil {
		revert.retired = true
	}
	p.passNote(name, heir)
}

// wireReversed orders nodes against their recorded edges. The records may stem
// from different versions of the program, so any edge that makes a cycle is dropped.
func (p *Program) wireReversed(nodes []*node) *Wiring {
	vertices := make([]*Vertex, len(nodes))
	for i, n := range nodes {
		vertices[i] = n.vertex
	}
	w := &Wiring{Graph: graph.New(vertices), claims: claimsOf(vertices), reversed: true}
	w.order, _ = w.Order()
	around := surroundings{links: p.links, located: map[string]string{}}
	for _, n := range nodes {
		if n.claims.real != "" {
			around.located[n.vertex.Address+n.claims.written] = n.claims.real
		}
	}
	w.locateClaims(around)
	links := append(declaredLinks(vertices), w.automaticLinks()...)
	for i, link := range links {
		links[i] = Link{Edge: graph.Edge{From: link.To, To: link.From}}
	}
	w.linkWherePossible(links)
	return w
}
