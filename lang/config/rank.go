package config

import (
	"slices"
	"strings"

	"github.com/tend/tend/graph"
)

// ranking is the graph of what comes before what, in evaluation and in
// convergence alike, so that one check finds every cycle that any set of
// instances could have. A module block is two nodes: its start and its end.
type ranking struct {
	*graph.Graph[*Decl]
	ends map[*Decl]graph.ID
}

// rank orders the declarations, and works out what follows from their references.
func (l *loader) rank() {
	r := ranking{Graph: &graph.Graph[*Decl]{}, ends: map[*Decl]graph.ID{}}
	for _, m := range l.modules {
		for _, d := range m.Decls {
			d.Rank = int(r.Add(d))
		}
	}
	decls := r.Len()
	for _, m := range l.modules {
		if m.Call != nil {
			r.ends[m.Call] = r.Add(m.Call)
		}
	}
	for id := range graph.ID(decls) {
		r.link(r.Node(id))
	}

	order, acyclic := r.Order()
	if !acyclic {
		order = l.breakCycles(r, order)
	}
	for _, id := range order {
		if int(id) < decls {
			d := r.Node(id)
			d.Rank, d.Ordered = l.Decls, isOrdered(d)
			d.fromHost = d.Block == nil && (d.ReadsHost() || slices.ContainsFunc(d.allReads(), func(r *Reads) bool { return anyFromHost(r.Needs) }))
			l.Decls++
		}
	}
	for _, m := range l.modules { // parents come first
		m.markEnds()
	}
}

// end returns the node that is reached once all of a declaration has converged.
func (r ranking) end(d *Decl) graph.ID {
	if end, ok := r.ends[d]; ok {
		return end
	}
	return graph.ID(d.Rank)
}

func (r ranking) link(d *Decl) {
	id := graph.ID(d.Rank)
	for _, reads := range d.allReads() {
		for _, need := range reads.Needs {
			need.Users = append(need.Users, d)
			r.Link(graph.ID(need.Rank), id)
		}
		for _, ref := range reads.Refs {
			r.Link(r.end(ref.Target), id)
		}
	}
	if d.Block != nil {
		for _, ref := range d.Block.Notifies {
			r.Link(r.end(d), graph.ID(ref.Target.Rank))
		}
	}
	if end, ok := r.ends[d]; ok {
		r.Link(id, end)
	}
	if call := d.Module.Call; call != nil {
		r.Link(graph.ID(call.Rank), id)
		if d.Block != nil {
			r.Link(r.end(d), r.end(call))
		}
	}
}

func (d *Decl) allReads() []*Reads {
	switch {
	case d.Block != nil:
		return []*Reads{&d.Reads, &d.Block.Header}
	case d.Variable != nil:
		return []*Reads{&d.Reads, &d.Variable.ArgumentReads}
	}
	return []*Reads{&d.Reads}
}

// ReadsHost reports whether the declaration refers to a fact.
func (d *Decl) ReadsHost() bool {
	return slices.ContainsFunc(d.allReads(), func(r *Reads) bool { return r.Host })
}

// FromHost reports whether the expression, which may be nil, uses a fact, be it by
// way of locals and variables.
func (e *Expr) FromHost() bool { return e != nil && (e.readsHost || anyFromHost(e.needs)) }

func anyFromHost(decls []*Decl) bool {
	return slices.ContainsFunc(decls, func(d *Decl) bool { return d.fromHost })
}

// LeadsToResource reports whether any of the references is an edge.
func (r *Reads) LeadsToResource() bool {
	return slices.ContainsFunc(r.Refs, func(ref Ref) bool { return ref.Target.Ordered })
}

func isOrdered(d *Decl) bool {
	if d.Result != nil {
		return d.Result.Call.Block.Header.LeadsToResource() || slices.ContainsFunc(d.Result.Outputs, func(output *Decl) bool { return output.Ordered })
	}
	return d.Block != nil || slices.ContainsFunc(d.allReads(), (*Reads).LeadsToResource)
}

// markEnds decides whether a module's instances need joins around them.
func (m *Module) markEnds() {
	if call := m.Call; call != nil {
		b := call.Block
		m.Entry = call.Module.Entry || b.Notified || b.Header.LeadsToResource() || call.Reads.LeadsToResource()
		m.Exit = call.Module.Exit || b.Named || b.Notifies != nil
	}
}

// breakCycles reports each cycle, and returns the order with all that it lacks
// appended and marked as broken.
func (l *loader) breakCycles(r ranking, order []graph.ID) []graph.ID {
	for _, cycle := range r.Cycles() {
		// The graph points forward in time, but people read what needs what.
		slices.Reverse(cycle[1:])
		var path []string
		for _, id := range append(cycle, cycle[0]) {
			path = append(path, r.Node(id).fullName())
		}
		path = slices.Compact(path)
		if len(path) == 1 {
			path = append(path, path[0])
		}
		l.errorf(r.Node(cycle[0]).Range, "Dependency cycle", "Each of these depends on the next: %s.", strings.Join(path, " -> "))
	}
	ordered := make([]bool, r.Len())
	for _, id := range order {
		ordered[id] = true
	}
	for id := range graph.ID(r.Len()) {
		if !ordered[id] {
			r.Node(id).Broken = true
			order = append(order, id)
		}
	}
	return order
}

func (d *Decl) fullName() string {
	name := d.Name
	if d.Result != nil {
		name = d.Result.Call.Name
	}
	for call := d.Module.Call; call != nil; call = call.Module.Call {
		name = call.Name + "." + name
	}
	return name
}
