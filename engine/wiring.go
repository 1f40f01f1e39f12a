package engine

import (
	"strings"

	"github.com/tend/tend/graph"
)

// Wiring is a set of vertices with their edges resolved and the automatic ones
// added. A vertex's ID is its index.
type Wiring struct {
	*graph.Graph[*Vertex]
	Links []Link

	order    []graph.ID
	claims   []Claims
	sets     []claimSet
	holdings holdings
	// reversed says that the links will be turned round, for reverts.
	reversed bool
	// resolver is nil if no path leads through a link.
	resolver *resolver
	// conflicts holds, for each vertex whose claims cannot hold, the error.
	conflicts map[graph.ID]Diagnostic
}

// Link is an edge with its meaning.
type Link struct {
	graph.Edge
	Refresh, Automatic bool
	verifies           bool
}

// Wire resolves the edges among vertices. The error is a [Diagnostics] of every
// cycle and every disagreement that shows without a look at the host.
func Wire(vertices []*Vertex) (*Wiring, error) {
	w, problems := wire(vertices, claimsOf(vertices), surroundings{})
	if problems = append(problems, w.conflictList()...); problems != nil {
		return nil, problems
	}
	return w, nil
}

// wire reports only cycles.
func wire(vertices []*Vertex, claims []Claims, around surroundings) (*Wiring, Diagnostics) {
	w := &Wiring{Graph: graph.New(vertices), Links: declaredLinks(vertices), claims: claims}
	w.locateClaims(around)
	w.judgeClaims(around)
	for _, link := range w.Links {
		w.Link(link.From, link.To)
	}
	var acyclic bool
	if w.order, acyclic = w.Order(); !acyclic {
		return w, w.cycleErrors()
	}
	w.linkWherePossible(w.automaticLinks())
	w.linkModuleGates()
	return w, nil
}

func declaredLinks(vertices []*Vertex) []Link {
	ids := make(map[string]graph.ID, len(vertices))
	for id, v := range vertices {
		ids[v.Address] = graph.ID(id)
	}
	var links []Link
	for index, v := range vertices {
		id := graph.ID(index)
		for _, edge := range v.After {
			if from, ok := ids[edge.Address]; ok {
				links = append(links, Link{Edge: graph.Edge{From: from, To: id}, Refresh: edge.Refresh})
			}
		}
		for _, edge := range v.Before {
			if to, ok := ids[edge.Address]; ok {
				links = append(links, Link{Edge: graph.Edge{From: id, To: to}, Refresh: edge.Refresh})
			}
		}
		if v.Gate != "" {
			if gate, ok := ids[v.Gate]; ok {
				links = append(links, Link{Edge: graph.Edge{From: id, To: gate}, verifies: true})
			}
		}
	}
	return links
}

// linkWherePossible adds the links that make no cycle.
func (w *Wiring) linkWherePossible(links []Link) {
	if len(links) == 0 {
		return
	}
	edges := make([]graph.Edge, len(links))
	for i, link := range links {
		edges[i] = link.Edge
	}
	for i, added := range w.LinkAcyclic(edges) {
		if added {
			w.Links = append(w.Links, links[i])
		}
	}
	w.order, _ = w.Order()
}

// locateClaims fills the table of claims, with paths as they really lead.
func (w *Wiring) locateClaims(around surroundings) {
	w.sets, w.holdings = make([]claimSet, w.Len()), make(holdings, w.Len())
	for id, claims := range w.claims {
		w.sets[id] = claims.set()
	}
	w.resolver = around.links.asDeclared(w.sets)
	for id, s := range w.sets {
		if w.resolver != nil {
			s = w.resolver.locate(s)
		}
		if real, found := around.located[w.Node(graph.ID(id)).Address+s.written]; found {
			s = s.leadingTo(real)
		}
		w.sets[id] = s
		w.holdings.add(graph.ID(id), s)
	}
}

func (w *Wiring) cycleErrors() Diagnostics {
	var problems Diagnostics
	for _, cycle := range w.Cycles() {
		var path []string
		for _, id := range append(cycle, cycle[0]) {
			path = append(path, w.Node(id).Address)
		}
		problems = append(problems, Diagnostic{
			Summary: "Dependency cycle",
			Detail:  "Each of these must come before the next: " + strings.Join(path, " -> ") + ".",
			Place:   w.Node(cycle[0]).Place,
		})
	}
	return problems
}
