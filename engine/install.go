package engine

import (
	"slices"
	"time"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/graph"
)

// dirtied is a node that must run once the scheduler has the new graph.
type dirtied struct {
	node  *node
	cause sched.Cause
}

// install makes the nodes and the records match a wiring, index for index.
func (p *Program) install(w *Wiring, why changeCause) (dirty []dirtied) {
	p.shapes.Add(1)
	old := p.live
	for _, n := range old {
		n.retired = true
	}
	p.live, p.holdings = make([]*node, w.Len()), w.holdings
	p.hasFillers = slices.ContainsFunc(w.claims, func(c Claims) bool { return len(c.Fills) > 0 })
	var changed, reclaimed []*node
	for id := range graph.ID(w.Len()) {
		n, cause, edited := p.nodeFor(w, id, why)
		if cause != 0 {
			dirty = append(dirty, dirtied{n, cause})
		}
		if !sameParts(n.claims, w.sets[id]) {
			edited, reclaimed = true, append(reclaimed, n)
		}
		if edited {
			changed = append(changed, n)
		}
		n.retired = false
		n.own(id, w.sets[id])
		p.live[id] = n
	}
	for _, n := range p.live {
		p.noteSharers(n)
		if p.rehold(n) {
			dirty = append(dirty, dirtied{n, sched.Recheck})
		}
	}
	changed = append(changed, p.assignRecords()...)
	p.applyTargets(w)
	p.recordDropped(changed)
	p.findDepartures(old, why)
	p.adopt(changed)
	p.passOwedRefreshes(changed)
	p.record(changed...)
	p.removeRetired(old)
	for _, n := range reclaimed {
		dirty = append(dirty, recheck(p.engine.fillersAround(Path(n.claims.real), n))...)
	}
	return dirty
}

// nodeFor returns the node of a vertex, why it must run, and whether its record may differ.
func (p *Program) nodeFor(w *Wiring, id graph.ID, why changeCause) (n *node, cause sched.Cause, edited bool) {
	v := w.Node(id)
	switch n = p.nodes[v.Address]; {
	case n == nil || n.vertex.Kind != v.Kind || n.vertex.IsJoin() != v.IsJoin():
		n, edited = p.newNode(v.Address, v, sched.Start), true
	case n.vertex != v:
		edited = !n.vertex.sameEdges(v) || !n.vertex.sameWork(v)
		cause = n.replace(v, why)
	}
	if conflict := conflictError(w, id); errorText(conflict) != errorText(n.conflict) {
		n.conflict, cause, edited = conflict, cause|sched.Recheck, true
	}
	return n, cause, edited
}

// sameParts compares claims but for what they want.
func sameParts(a, b claimSet) bool {
	return slices.EqualFunc(a.all, b.all, func(a, b Claim) bool { return a.Thing == b.Thing && a.Part == b.Part })
}

// noteSharers tells the schedulers which nodes own a thing together with this one, since
// a change of that must be journaled for the listeners of all.
func (p *Program) noteSharers(n *node) {
	n.state.Spec.Shared = false
	n.claims.byThing(func(claims []Claim, owned bool) {
		if !owned || len(p.engine.programs) == 1 && len(p.holdings[claims[0].Thing]) == 1 {
			return
		}
		for _, h := range p.engine.declared(claims[0].Thing, n) {
			if h.Owner {
				n.state.Spec.Shared, h.node.state.Spec.Shared = true, true
			}
		}
	})
}

func conflictError(w *Wiring, id graph.ID) error {
	if problem, ok := w.conflicts[id]; ok {
		return conflict(problem.Detail)
	}
	return nil
}

func (p *Program) removeRetired(nodes []*node) {
	for _, n := range nodes {
		if !n.retired {
			continue
		}
		n.retire()
		if p.nodes[n.state.Name] == n {
			delete(p.nodes, n.state.Name)
		}
		if d := n.departure; d != nil && p.departures[d.key] == nil {
			p.dropNote(n.state.Name)
		}
	}
}

// schedule hands the scheduler the wiring, behind the reverts.
func (p *Program) schedule(w *Wiring, dirty []dirtied, now time.Time) {
	vertices, edges := p.revertGraph()
	for _, id := range w.order {
		vertices = append(vertices, p.live[id].state)
	}
	edges = slices.Grow(edges, len(w.Links))
	for _, link := range w.Links {
		edges = append(edges, sched.Edge{From: p.live[link.From].state, To: p.live[link.To].state, Type: link.edgeType()})
	}
	for _, d := range dirty {
		d.mark(p, now)
	}
	p.scheduler.Rewire(p.orderReplacements(vertices, edges))
	p.flushSoon()
}

// mark is for a program that is about to settle. A node of another must not wait for that.
func (d dirtied) mark(settling *Program, now time.Time) {
	if p := d.node.program; p == settling {
		p.scheduler.Mark(d.node.state, d.cause, now)
	} else {
		p.scheduler.Dirty(d.node.state, d.cause, now)
	}
}

func (l Link) edgeType() sched.EdgeType {
	switch {
	case l.verifies:
		return sched.Verifies
	case l.Refresh:
		return sched.Refreshes
	}
	return sched.Orders
}
