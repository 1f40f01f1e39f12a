package wiring

import (
	"slices"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/graph"
)

// Entry is one vertex's claims on one thing.
type Entry struct {
	ID     graph.ID
	Owner  bool
	Claims []resource.Claim
}

// Table has the claims of a graph, by thing.
type Table map[resource.Thing][]Entry

// Add enters the claims of a vertex.
func (t Table) Add(id graph.ID, s ClaimSet) {
	s.ByThing(func(claims []resource.Claim, owned bool) {
		t[claims[0].Thing] = append(t[claims[0].Thing], Entry{id, owned, claims})
	})
}

// Remove drops them.
func (t Table) Remove(id graph.ID, s ClaimSet) {
	s.ByThing(func(claims []resource.Claim, _ bool) {
		thing := claims[0].Thing
		t[thing] = slices.DeleteFunc(t[thing], func(h Entry) bool { return h.ID == id })
		if len(t[thing]) == 0 {
			delete(t, thing)
		}
	})
}

// NearestOwned returns the first path at or above a thing that has an owner.
func (t Table) NearestOwned(thing resource.Thing) (resource.Thing, bool) {
	for more := true; more; thing, more = thing.Parent() {
		if slices.ContainsFunc(t[thing], func(h Entry) bool { return h.Owner }) {
			return thing, true
		}
	}
	return thing, false
}

// Holder describes the entry's vertex to other resources.
func (e Entry) Holder(v *spec.Vertex) resource.Holder {
	h := resource.Holder{Address: v.Address, Resource: v.Resource, Claims: e.Claims, Owner: e.Owner, Unknown: v.Unknown, Sensitive: v.Sensitive}
	if v.Place.File != "" {
		h.Place = &v.Place
	}
	return h
}
