package engine

import (
	"slices"
	"strings"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/graph"
)

// A revert answers to the gates that its resource had. Those that are still in the
// program judge it together with their other changes. One that has left is brought back
// from its record, and runs before what its members depended on is reverted.

// gatesOf returns the addresses of a departure's gates, the innermost first.
func (p *Program) gatesOf(d *departure) (gates []string) {
	if p.options.NoVerify || d.record.Placement != nil {
		return nil
	}
	if d.record.Gate != "" {
		gates = append(gates, d.record.Gate)
	}
	address := d.record.Address
	for end := len(address); end > 0; end = strings.LastIndex(address[:end], ".") {
		if gate := address[:end] + GateSuffix; p.moduleGate(gate) {
			gates = append(gates, gate)
		}
	}
	return gates
}

func (p *Program) moduleGate(address string) bool {
	if live := p.nodes[address]; live != nil {
		return live.vertex.Verifies.Module != ""
	}
	d := p.departures[joinKey(address)]
	return d != nil && d.record.Verifies != ""
}

// revertGates works out which gate each revert answers to.
type revertGates struct {
	*Program
	// former has the gates that are brought back, or nil for those that are not.
	former map[string]*node
}

// of returns the nodes of a revert's gates.
func (g revertGates) of(d *departure) (gates []*node) {
	addresses := g.gatesOf(d)
	inLiveModule := slices.ContainsFunc(addresses, func(address string) bool { return address != d.record.Gate && g.nodes[address] != nil })
	for _, address := range addresses {
		gate := g.nodes[address]
		if gate == nil && !inLiveModule {
			gate = g.bringBack(address)
		}
		if gate != nil && gate.vertex.isGate() {
			gates = append(gates, gate)
		}
	}
	return gates
}

func (g revertGates) bringBack(address string) *node {
	gate, known := g.former[address]
	if known {
		return gate
	}
	if d := g.departures[joinKey(address)]; d != nil && d.record.Hooks != nil && g.stillApplies(d) {
		name := revertPrefix + d.key
		if gate = g.nodes[name]; gate == nil {
			gate = g.newNode(name, &Vertex{Address: address, Dir: d.record.Dir, Sensitive: d.record.Sensitive, Lifecycle: d.record.lifecycle()}, 0)
		}
		gate.formerGate = d
	}
	g.former[address] = gate
	return gate
}

// stillApplies is false if the program has only dropped its verify, and for a module that
// goes whole, as it may take the very command with it.
func (g revertGates) stillApplies(gate *departure) bool {
	scope := strings.TrimSuffix(gate.record.Address, GateSuffix)
	if slices.ContainsFunc(g.live, func(n *node) bool { return n.vertex.Kind != nil && within(n.vertex.Address, scope) }) {
		return false
	}
	if gate.record.Verifies == "" {
		return true
	}
	for _, d := range g.departures {
		if d.record.Kind != "" && d.state != reverting && within(d.record.Address, scope) {
			return true
		}
	}
	return false
}

// wireGates adds the gates that are brought back to the reverts, and returns all edges
// from reverts to gates and from those to what must wait for them.
func (p *Program) wireGates(w *Wiring) (former []*node, edges []sched.Edge) {
	gates := revertGates{p, map[string]*node{}}
	members := map[*node][]graph.ID{}
	for id, n := range p.reverts {
		if n.departure == nil {
			continue
		}
		for _, gate := range gates.of(n.departure) {
			if gate.formerGate != nil && members[gate] == nil {
				former = append(former, gate)
			}
			members[gate] = append(members[gate], graph.ID(id))
			edges = append(edges, sched.Edge{From: n.state, To: gate.state, Type: sched.Verifies})
		}
	}
	var followers []Link
	for _, gate := range former {
		at := w.Add(gate.vertex)
		for _, id := range members[gate] {
			for _, next := range w.Successors(id) {
				if _, fellow := slices.BinarySearch(members[gate], next); !fellow && int(next) < len(p.reverts) {
					followers = append(followers, automatic(at, next))
				}
			}
			w.Link(id, at)
		}
	}
	w.order, _ = w.Order()
	w.linkWherePossible(followers)
	return former, edges
}
