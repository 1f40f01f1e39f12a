package engine

import (
	"slices"
	"strings"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/engine/wiring"
	"github.com/tend/tend/graph"
)

// A revert answers to the gates that its resource had. Those that are still in the
// program judge it together with their other changes. One that has left is brought back
// from its record, and runs before what its members depended on is reverted.

// gatesOf returns the addresses of an orphan's gates, the innermost first.
func (p *Program) gatesOf(o *orphan) (gates []string) {
	if p.options.NoVerify || o.record.Placement != nil {
		return nil
	}
	if o.record.Gate != "" {
		gates = append(gates, o.record.Gate)
	}
	address := o.record.Address
	for end := len(address); end > 0; end = strings.LastIndex(address[:end], ".") {
		if gate := address[:end] + spec.GateSuffix; p.moduleGate(gate) {
			gates = append(gates, gate)
		}
	}
	return gates
}

func (p *Program) moduleGate(address string) bool {
	if live := p.nodes[address]; live != nil {
		return live.vertex.Verifies.Module != ""
	}
	o := p.orphans[joinKey(address)]
	return o != nil && o.record.Verifies != ""
}

// revertGates works out which gate each revert answers to.
type revertGates struct {
	*Program
	// former has the gates that are brought back, or nil for those that are not.
	former map[string]*node
}

// of returns the nodes of a revert's gates.
func (g revertGates) of(o *orphan) (gates []*node) {
	addresses := g.gatesOf(o)
	inLiveModule := slices.ContainsFunc(addresses, func(address string) bool { return address != o.record.Gate && g.nodes[address] != nil })
	for _, address := range addresses {
		gate := g.nodes[address]
		if gate == nil && !inLiveModule {
			gate = g.bringBack(address)
		}
		if gate != nil && gate.vertex.IsGate() {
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
	if o := g.orphans[joinKey(address)]; o != nil && o.record.Hooks != nil && g.stillApplies(o) {
		name := revertPrefix + o.key
		if gate = g.nodes[name]; gate == nil {
			gate = g.newNode(name, &spec.Vertex{Address: address, Dir: o.record.Dir, Sensitive: o.record.Sensitive, Lifecycle: o.record.lifecycle()}, 0)
		}
		gate.formerGate = o
	}
	g.former[address] = gate
	return gate
}

// stillApplies is false if the program has only dropped its verify, and for a module that
// goes whole, as it may take the very command with it.
func (g revertGates) stillApplies(gate *orphan) bool {
	scope := strings.TrimSuffix(gate.record.Address, spec.GateSuffix)
	if slices.ContainsFunc(g.live, func(n *node) bool { return n.vertex.Kind != nil && spec.Within(n.vertex.Address, scope) }) {
		return false
	}
	if gate.record.Verifies == "" {
		return true
	}
	for _, o := range g.orphans {
		if o.record.Kind != "" && o.state != reverting && spec.Within(o.record.Address, scope) {
			return true
		}
	}
	return false
}

// wireGates adds the gates that are brought back to the reverts, and returns all edges
// from reverts to gates and from those to what must wait for them.
func (p *Program) wireGates(w *wiring.Wiring) (former []*node, edges []sched.Edge) {
	gates := revertGates{p, map[string]*node{}}
	members := map[*node][]graph.ID{}
	for id, n := range p.reverts {
		if n.orphan == nil {
			continue
		}
		for _, gate := range gates.of(n.orphan) {
			if gate.formerGate != nil && members[gate] == nil {
				former = append(former, gate)
			}
			if n.claims.EditsFile() { // where a line returns to depends on the others
				n.state.Spec.Series = "lines of " + n.claims.Real
			}
			members[gate] = append(members[gate], graph.ID(id))
			edges = append(edges, sched.Edge{From: n.state, To: gate.state, Type: sched.Verifies})
		}
	}
	var followers []wiring.Link
	for _, gate := range former {
		at := w.Add(gate.vertex)
		for _, id := range members[gate] {
			for _, next := range w.Successors(id) {
				if _, fellow := slices.BinarySearch(members[gate], next); !fellow && int(next) < len(p.reverts) {
					followers = append(followers, wiring.Automatic(at, next))
				}
			}
			w.Link(id, at)
		}
	}
	w.Sorted, _ = w.Order()
	w.LinkWherePossible(followers)
	return former, edges
}
