package engine

import (
	"cmp"
	"slices"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/graph"
)

// claiming is the part of a program that knows what its graph claims.
type claiming struct {
	holdings   holdings // by index into live
	hasFillers bool
	links      symlinks
	// located has, by address and written path, where checks have found paths to lead.
	located map[string]string
	planned map[Thing]plannedChange
	// inherited has, by key, the things that the reverts of a plan would pass on.
	inherited map[string][]Thing
}

// Holder is a resource with claims on a thing.
type Holder struct {
	Address string
	// Resource lacks its bulk arguments if it has left the program.
	Resource Resource
	Claims   []Claim
	Tenure   Tenure
	// Owner says that the thing is the resource's own, and not one that it edits,
	// fills or uses.
	Owner bool
	// Unknown says that some arguments are, so that it may yet claim any part.
	Unknown bool
	// Untargeted says that it stays, but does nothing while others are reverted.
	Untargeted bool
	// Sensitive names the arguments that are.
	Sensitive []string

	place   Place
	program *Program
	key     string
	record  string // the key of its record, if it has left
	node    *node  // nil if it has left
}

// Tenure is how firmly a [Holder] holds.
type Tenure uint8

// The tenures, from the firmest.
const (
	// Declared is a resource of a program.
	Declared Tenure = iota
	// Spared has left its program, but may return or asked to be kept.
	Spared
	// Abandoned has left its program and is not reverted. Others may take over.
	Abandoned
	// Leaving has yet to be reverted.
	Leaving
)

// Want returns what the holder wants of a part, if it claims that.
func (h Holder) Want(part string) (want string, ok bool) { return wantOf(h.Claims, part) }

// Holds reports whether the holder claims a part, or may.
func (h Holder) Holds(part string) bool {
	_, claimed := h.Want(part)
	_, whole := h.Want(PartWhole)
	return claimed || part != PartTree && (whole || h.Unknown && h.Owner)
}

// Active reports whether the holder's claims bind other resources as they converge.
func (h Holder) Active() bool { return h.Tenure <= Spared }

// Stays reports whether the holder's claims keep a part from being reverted.
func (h Holder) Stays() bool { return h.Tenure != Leaving }

// NameFor returns what an error of the run calls the holder.
func (h Holder) NameFor(r *Run) string { return h.nameFrom(r.program) }

func (h Holder) nameFrom(p *Program) string {
	switch {
	case h.program != nil && h.program != p:
		return h.Address + " of " + cmp.Or(h.program.options.Title, "the program "+h.program.options.Name)
	case h.place.File != "":
		return h.Address + " (" + h.place.String() + ")"
	}
	return h.Address
}

// holding is one vertex's claims on one thing.
type holding struct {
	id     graph.ID
	owner  bool
	claims []Claim
}

// holdings is the table of a graph's claims.
type holdings map[Thing][]holding

func (t holdings) add(id graph.ID, s claimSet) {
	s.byThing(func(claims []Claim, owned bool) {
		t[claims[0].Thing] = append(t[claims[0].Thing], holding{id, owned, claims})
	})
}

func (t holdings) remove(id graph.ID, s claimSet) {
	s.byThing(func(claims []Claim, _ bool) {
		thing := claims[0].Thing
		if t[thing] = slices.DeleteFunc(t[thing], func(h holding) bool { return h.id == id }); len(t[thing]) == 0 {
			delete(t, thing)
		}
	})
}

// nearestOwned returns the first path at or above a thing that has an owner.
func (t holdings) nearestOwned(thing Thing) (Thing, bool) {
	for more := true; more; thing, more = thing.parent() {
		if slices.ContainsFunc(t[thing], func(h holding) bool { return h.owner }) {
			return thing, true
		}
	}
	return thing, false
}

func (h holding) of(v *Vertex) Holder {
	return Holder{
		Address: v.Address, Resource: v.Resource, Claims: h.claims, Owner: h.owner,
		Unknown: v.Unknown, Sensitive: v.Sensitive, place: v.Place,
	}
}

// appendDeclared appends the holders of a thing in the program's graph.
func (p *Program) appendDeclared(list []Holder, thing Thing, except *node) []Holder {
	if len(p.holdings[thing]) > 1 { // one is mostly the asker
		list = slices.Grow(list, len(p.holdings[thing]))
	}
	for _, h := range p.holdings[thing] {
		if n := p.live[h.id]; n != except {
			holder := h.of(n.vertex)
			holder.program, holder.key, holder.node = p, n.key, n
			list = append(list, holder)
		}
	}
	return list
}

// appendDeparted appends those that have left it.
func (p *Program) appendDeparted(list []Holder, thing Thing, except *node) []Holder {
	if len(p.departed[thing]) > 1 {
		list = slices.Grow(list, len(p.departed[thing]))
	}
	for _, h := range p.departed[thing] {
		if d := h.departure; d != except.departure && (!d.done && !d.yielded || except.undoing) && p.departures[d.key] == d {
			list = append(list, Holder{
				Address: d.record.Address, Resource: d.vertex.Resource, Claims: h.claims, Owner: h.owner,
				Tenure: d.tenure(), Sensitive: d.record.Sensitive, program: p, key: d.identity(), record: d.key,
				Untargeted: p.revertAll && !p.isTargeted(d.record.Address),
			})
		}
	}
	return list
}

// declared returns the holders of a thing in all graphs, but for one node.
func (e *Engine) declared(thing Thing, except *node) (list []Holder) {
	for _, p := range e.programs {
		list = p.appendDeclared(list, thing, except)
	}
	return list
}

// holders returns all holders of a thing but for one node.
func (e *Engine) holders(thing Thing, except *node) []Holder {
	list := e.declared(thing, except)
	for _, p := range e.programs {
		list = p.appendDeparted(list, thing, except)
	}
	return list
}

// sharers returns the other nodes that own something which this one owns.
func (n *node) sharers() (sharers []*node) {
	for _, thing := range n.claims.ownedThings() {
		for _, h := range n.program.engine.declared(thing, n) {
			if h.Owner && !slices.Contains(sharers, h.node) {
				sharers = append(sharers, h.node)
			}
		}
	}
	return sharers
}

// fillersAround returns the nodes that fill a directory at or above a path.
func (e *Engine) fillersAround(thing Thing, except *node) (fillers []Holder) {
	if !slices.ContainsFunc(e.programs, func(p *Program) bool { return p.hasFillers }) {
		return nil
	}
	for more := thing.IsPath(); more; thing, more = thing.parent() {
		for _, p := range e.programs {
			if slices.ContainsFunc(p.holdings[thing], func(h holding) bool { return h.claims[len(h.claims)-1].Part == PartTree }) {
				fillers = p.appendDeclared(fillers, thing, except)
			}
		}
	}
	return slices.DeleteFunc(fillers, func(h Holder) bool { return !h.Holds(PartTree) })
}

// recheck has holders that have run look again, as a claim beside theirs has changed.
func recheck(holders []Holder) (dirty []dirtied) {
	for _, h := range holders {
		if h.node != nil && h.node.state.Started() {
			dirty = append(dirty, dirtied{h.node, sched.Recheck})
		}
	}
	return dirty
}

// reclaim gives a node of the graph other claims.
func (p *Program) reclaim(n *node, claims claimSet) {
	p.holdings.remove(n.id, n.claims)
	p.holdings.add(n.id, claims)
	n.claims = claims
}
