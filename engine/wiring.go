package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tend/tend/graph"
)

// Wiring is a set of vertices with their edges resolved and the automatic ones
// added. A vertex's ID is its index.
type Wiring struct {
	*graph.Graph[*Vertex]
	Links []Link

	order  []graph.ID
	claims []Claims
	// conflicts holds, for each vertex that claims what another owns, the error.
	conflicts map[graph.ID]Diagnostic
}

// Link is an edge with its meaning.
type Link struct {
	graph.Edge
	Refresh, Automatic bool
	verifies           bool
}

// Wire resolves the edges among vertices. The error is a [Diagnostics] of every
// cycle and of every thing with two owners.
func Wire(vertices []*Vertex) (*Wiring, error) {
	w, problems := wire(vertices, nil)
	if problems = append(problems, w.conflictList()...); problems != nil {
		return nil, problems
	}
	return w, nil
}

// wire reports only cycles. ownedElsewhere, if set, names an owner outside the vertices.
func wire(vertices []*Vertex, ownedElsewhere func(Thing) string) (*Wiring, Diagnostics) {
	w := &Wiring{Graph: graph.New(vertices), Links: declaredLinks(vertices)}
	owners := w.assignClaims(ownedElsewhere)
	for _, link := range w.Links {
		w.Link(link.From, link.To)
	}
	var acyclic bool
	if w.order, acyclic = w.Order(); !acyclic {
		return w, w.cycleErrors()
	}
	w.linkWherePossible(w.automaticLinks(owners))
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

// assignClaims gives each thing to the first vertex that claims it.
func (w *Wiring) assignClaims(ownedElsewhere func(Thing) string) map[Thing]graph.ID {
	owners := make(map[Thing]graph.ID, w.Len())
	w.claims = make([]Claims, w.Len())
	for id := range graph.ID(w.Len()) {
		w.claims[id] = w.Node(id).claims()
		for _, claim := range w.claims[id].Owns {
			if first, taken := owners[claim]; taken && first != id {
				w.conflict(id, claim, fmt.Sprintf("%s (%s)", w.Node(first).Address, w.Node(first).Place))
			} else if ownedElsewhere != nil {
				w.conflict(id, claim, ownedElsewhere(claim))
			}
		}
		for _, claim := range w.claims[id].Owns {
			owners[claim] = id
		}
	}
	return owners
}

func (w *Wiring) conflict(id graph.ID, claim Thing, owner string) {
	if owner == "" {
		return
	}
	if w.conflicts == nil {
		w.conflicts = map[graph.ID]Diagnostic{}
	}
	v := w.Node(id)
	w.claims[id] = Claims{}
	w.conflicts[id] = Diagnostic{
		Summary: "Two owners of one " + claim.Space,
		Detail:  fmt.Sprintf("Both %s and %s manage the %s. Only one resource may.", owner, v.Address, claim),
		Address: v.Address,
		Place:   v.Place,
	}
}

func (w *Wiring) conflictList() Diagnostics {
	var list Diagnostics
	for id := graph.ID(0); len(list) < len(w.conflicts); id++ {
		if conflict, ok := w.conflicts[id]; ok {
			list = append(list, conflict)
		}
	}
	return list
}

func (w *Wiring) automaticLinks(owners map[Thing]graph.ID) []Link {
	var links []Link
	for id := range graph.ID(w.Len()) {
		if !w.Node(id).autoEdges() {
			continue
		}
		for _, need := range w.claims[id].Needs {
			owner, ok := nearestOwner(owners, need)
			if !ok || owner == id {
				continue
			}
			edge := graph.Edge{From: owner, To: id}
			if w.claims[owner].Removes {
				edge = graph.Edge{From: id, To: owner}
			}
			links = append(links, Link{Edge: edge, Automatic: true})
		}
	}
	return slices.Concat(links, w.linksFromFillers(), w.readingLinks())
}

func (w *Wiring) linksFromFillers() (links []Link) {
	fillers := map[Thing][]graph.ID{}
	for id, claims := range w.claims {
		for _, dir := range claims.Fills {
			fillers[dir] = append(fillers[dir], graph.ID(id))
		}
	}
	for id := graph.ID(0); len(fillers) > 0 && int(id) < w.Len(); id++ {
		var found []graph.ID
		for _, claim := range slices.Concat(w.claims[id].Owns, w.claims[id].Needs) {
			for more := w.Node(id).autoEdges(); more; claim, more = claim.parent() {
				found = append(found, fillers[claim]...)
			}
		}
		slices.Sort(found)
		for _, filler := range slices.Compact(found) {
			if filler != id {
				links = append(links, Link{Edge: graph.Edge{From: filler, To: id}, Automatic: true})
			}
		}
	}
	return links
}

func nearestOwner[T any](owners map[Thing]T, claim Thing) (owner T, ok bool) {
	for more := true; more && !ok; claim, more = claim.parent() {
		owner, ok = owners[claim]
	}
	return owner, ok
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
