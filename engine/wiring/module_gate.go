package wiring

import (
	"slices"
	"strings"

	"github.com/tend/tend/graph"
)

// A module with verify has two gates. The first judges all that can change before a
// refresh is paid, so that no service is restarted on what has not been verified. The
// second judges what follows such a refresh, and runs only if any of that changes.

// moduleGates has the gates of each verified module, by its address.
type moduleGates map[string]*[2]graph.ID

// around visits the verified modules that hold an address, the innermost first.
func (g moduleGates) around(address string, visit func(module string)) {
	for end := len(address); end > 0 && len(g) > 0; end = strings.LastIndexAny(address[:end], ".:") {
		if g[address[:end]] != nil {
			visit(address[:end])
		}
	}
}

func (w *Wiring) linkModuleGates() {
	gates := moduleGates{}
	for id := range graph.ID(w.Len()) {
		if of := w.Node(id).Verifies; of.Module != "" {
			if gates[of.Module] == nil {
				gates[of.Module] = new([2]graph.ID)
			}
			if of.Second {
				gates[of.Module][1] = id
			} else {
				gates[of.Module][0] = id
			}
		}
	}
	if len(gates) == 0 {
		return
	}
	var modules []string
	contents := map[string][]graph.ID{}
	for _, id := range w.Sorted {
		gates.around(w.Node(id).Address, func(module string) {
			if contents[module] == nil {
				modules = append(modules, module)
			}
			contents[module] = append(contents[module], id)
		})
	}
	outgoing := make([][]Link, w.Len())
	for _, link := range w.Links {
		outgoing[link.From] = append(outgoing[link.From], link)
	}
	var memberships, orders []Link
	slices.SortStableFunc(modules, func(a, b string) int { return len(b) - len(a) }) // from the inside out
	for _, module := range modules {
		m := verifiedModule{Wiring: w, module: module, gates: *gates[module], outgoing: outgoing}
		members, followers := m.links(contents[module])
		memberships, orders = append(memberships, members...), append(orders, followers...)
	}
	w.LinkWherePossible(slices.Concat(memberships, orders, gateOrders(slices.Concat(w.Links, memberships))))
}

// gateOrders puts each gate of a vertex after the one within it.
func gateOrders(links []Link) (orders []Link) {
	inner, known := map[graph.ID]graph.ID{}, map[Link]bool{}
	for _, link := range links {
		if !link.Verifies {
			continue
		}
		if gate, ok := inner[link.From]; ok && !known[Automatic(gate, link.To)] {
			known[Automatic(gate, link.To)] = true
			orders = append(orders, Automatic(gate, link.To))
		}
		inner[link.From] = link.To
	}
	return orders
}

// verifiedModule works out which gate of a module each of its vertices answers to.
type verifiedModule struct {
	*Wiring
	module   string
	gates    [2]graph.ID
	outgoing [][]Link
}

// position is where a vertex stands within its module.
type position struct {
	// hears says that a change of a resource in the module refreshes it.
	hears bool
	// installs says that a package comes after it, and prepares that a refresh does which
	// is paid before a package. The command that verifies may be in that package.
	installs, prepares bool
	// late says that it comes after a refresh that waits for the first gate.
	late bool
	// follows says, for each gate, that it is or comes after a member.
	follows [2]bool
}

func (m verifiedModule) isResource(id graph.ID) bool {
	v := m.Node(id)
	return !v.IsJoin() && !v.IsData() && !v.HasClusterScope()
}

// positions takes the module's vertices in their order.
func (m verifiedModule) positions(contents []graph.ID) map[graph.ID]*position {
	at := make(map[graph.ID]*position, len(contents))
	for _, id := range contents {
		at[id] = &position{}
	}
	for _, id := range contents {
		for _, link := range m.outgoing[id] {
			if next := at[link.To]; next != nil && (link.Refresh || link.Verifies) {
				next.hears = next.hears || m.isResource(id) || at[id].hears && m.Node(id).IsJoin()
			}
		}
	}
	for _, id := range slices.Backward(contents) {
		p := at[id]
		for _, link := range m.outgoing[id] {
			if next := at[link.To]; next != nil {
				p.installs = p.installs || next.installs || m.isPackage(link.To)
				p.prepares = p.prepares || next.prepares && (link.Refresh || link.Verifies)
			}
		}
		p.prepares = p.prepares || p.hears && p.installs && m.isResource(id)
	}
	return at
}

func (m verifiedModule) isPackage(id graph.ID) bool {
	return m.Sets[id].Owned > 0 && m.Sets[id].All[0].IsPackage()
}

// links returns the edges from members to their gates, and from those to what must wait.
func (m verifiedModule) links(contents []graph.ID) (members, orders []Link) {
	at := m.positions(contents)
	orders = []Link{Automatic(m.gates[0], m.gates[1])}
	for _, id := range contents {
		p, gate := at[id], 0
		listens := m.isResource(id) && p.hears && !p.prepares
		if p.late {
			gate = 1
		}
		switch v := m.Node(id); {
		case v.Verifies.Module != "":
			continue
		case listens:
			p.late = true
			orders = append(orders, m.after(p, id)...)
		case m.isResource(id) && !p.prepares:
			p.follows[gate] = true
			members = append(members, Link{Edge: graph.Edge{From: id, To: m.gates[gate]}, Automatic: true, Verifies: true})
		}
		for _, link := range m.outgoing[id] {
			if next := at[link.To]; next != nil {
				next.late = next.late || p.late
				next.follows = [2]bool{next.follows[0] || p.follows[0], next.follows[1] || p.follows[1]}
			} else {
				orders = append(orders, m.after(p, link.To)...)
			}
		}
	}
	return members, orders
}

// after orders a vertex behind the gates whose members a position follows.
func (m verifiedModule) after(p *position, id graph.ID) (links []Link) {
	for i, gate := range m.gates {
		if p.follows[i] {
			links = append(links, Automatic(gate, id))
		}
	}
	return links
}
