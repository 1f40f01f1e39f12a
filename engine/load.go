package engine

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/graph"
)

// Load swaps in a new graph. Resources that did not change keep their watches
// and are not checked again, unless they had failed. On an error, which is a
// [Diagnostics], the old graph runs on.
func (p *Program) Load(g Graph) error {
	p.engine.mu.Lock()
	defer p.engine.unlock()
	p.scrubber.Add(g.Secrets...)
	w, problems := wire(g.Vertices, p.ownedElsewhere)
	problems = append(problems, w.conflictList()...)
	if problems == nil {
		problems = p.checkTargets(g.Vertices)
	}
	if problems != nil {
		return p.scrubDiagnostics(problems)
	}

	now := time.Now()
	dirty := p.install(w, byEdit)
	for _, n := range p.live {
		if n.state.Outcome() == sched.Failed {
			dirty = append(dirty, dirtied{n, sched.Recheck})
		}
	}
	p.emit(Event{Type: Loaded, Summary: Summary{Resources: p.summary.Resources}})
	p.noteLoad(g, now)
	dirty = append(dirty, p.changeOver(g.Changeover, now)...)
	p.decideDepartures(now)
	p.schedule(w, dirty, now)
	return nil
}

// Reject reports a program that could not be loaded. Its files may be half
// saved, so nothing more is reverted until the next load.
func (p *Program) Reject(problems Diagnostics) {
	p.engine.mu.Lock()
	defer p.engine.unlock()
	p.suspended = true
	p.emit(Event{Type: LoadFailed, Diagnostics: problems})
}

// Update applies what the given outputs led to, and lets their dependents go on.
// Its problems fail only the vertices at fault. But while a single run has yet to
// change anything they are bad input: it returns them, and the run must end.
// A cycle is always returned, and the old graph runs on.
func (p *Program) Update(delta Delta, outputs []Output) error {
	p.engine.mu.Lock()
	defer p.engine.unlock()
	p.scrubber.Add(delta.Secrets...)
	now, starting := time.Now(), !p.engine.isAgent() && p.scheduler.Starting()
	if delta.Problems != nil {
		if starting {
			return p.scrubDiagnostics(delta.Problems)
		}
		p.emit(Event{Type: LoadFailed, Diagnostics: delta.Problems})
	}
	var err error
	if p.keepsShape(delta) {
		p.updateInPlace(delta.Changed, now)
	} else if err = p.reshape(delta, starting, now); err != nil && starting {
		return err
	}
	p.noteOrigins(delta.Changed, outputs)
	for _, output := range outputs {
		if output.node != nil {
			p.scheduler.Published(output.node.state)
		}
	}
	return err
}

// keepsShape reports whether a delta changes only arguments that no edge rests
// on. That is the common case, and costs nothing for the rest of the graph.
func (p *Program) keepsShape(delta Delta) bool {
	return len(delta.Removed) == 0 && !slices.ContainsFunc(delta.Changed, func(v *Vertex) bool {
		n := p.nodes[v.Address]
		return n == nil || n.conflict != nil || n.vertex.Kind != v.Kind || n.vertex.isPlaceholder() != v.isPlaceholder() ||
			!n.vertex.sameEdges(v) || !reflect.DeepEqual(n.vertex.claims(), v.claims()) ||
			p.awaitsHeir && p.mayBeHeir(n) ||
			len(p.departures) > 0 && mayOwnAnything(n.vertex, n.owns) != mayOwnAnything(v, n.owns)
	})
}

func (p *Program) updateInPlace(changed []*Vertex, now time.Time) {
	for _, v := range changed {
		n := p.nodes[v.Address]
		cause := n.replace(v, byData)
		p.record(n)
		if cause != 0 {
			p.scheduler.Mark(n.state, cause, now)
		}
	}
	p.scheduler.Settle()
	p.flushSoon()
}

func (p *Program) reshape(delta Delta, strict bool, now time.Time) error {
	gone := make(map[string]bool, len(delta.Removed)+len(delta.Changed))
	for _, address := range delta.Removed {
		gone[address] = true
	}
	for _, v := range delta.Changed {
		gone[v.Address] = true
	}
	// The changed ones go last, so that in a conflict the newcomer loses.
	vertices := slices.DeleteFunc(p.vertices(), func(v *Vertex) bool { return gone[v.Address] })
	w, problems := wire(append(vertices, delta.Changed...), p.ownedElsewhere)
	if strict {
		problems = append(problems, w.conflictList()...)
	}
	if problems != nil {
		return p.scrubDiagnostics(problems)
	}
	dirty := p.install(w, byData)
	p.decideDepartures(now)
	p.schedule(w, dirty, now)
	return nil
}

// reschedule gives the scheduler the present graph again, after reverts have
// been added or have ended.
func (p *Program) reschedule(now time.Time) {
	w, _ := wire(p.vertices(), p.ownedElsewhere) // it had no cycle before
	p.schedule(w, p.install(w, byData), now)
}

func (p *Program) vertices() []*Vertex {
	vertices := make([]*Vertex, len(p.live))
	for i, n := range p.live {
		vertices[i] = n.vertex
	}
	return vertices
}

func (p *Program) ownedElsewhere(claim Thing) string {
	if slices.ContainsFunc(p.engine.reserved, func(reserved Thing) bool { return reserved == claim || reserved.holds(claim) }) {
		return "tend itself (in a module from git, build paths from path.root)"
	}
	if len(p.engine.programs) == 1 {
		return ""
	}
	if owner := p.engine.owners[claim]; owner != nil && owner.program != p {
		return owner.vertex.Address + " of " + cmp.Or(owner.program.options.Title, "the program "+owner.program.options.Name)
	}
	return ""
}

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
		n.disown()
		n.retired = true
	}
	p.live = make([]*node, w.Len())
	var fresh, edited []*node
	for id := range graph.ID(w.Len()) {
		v := w.Node(id)
		n, cause := p.nodes[v.Address], sched.Cause(0)
		switch {
		case n == nil || n.vertex.Kind != v.Kind || n.vertex.IsJoin() != v.IsJoin():
			n = p.newNode(v.Address, v, sched.Start)
			fresh = append(fresh, n)
		case n.vertex != v:
			edges := n.vertex.sameEdges(v)
			if cause = n.replace(v, why); cause != 0 || !edges {
				edited = append(edited, n)
			}
		}
		if conflict := conflictError(w, id); errorText(conflict) != errorText(n.conflict) {
			n.conflict, cause = conflict, cause|sched.Recheck
			edited = append(edited, n)
		}
		if cause != 0 {
			dirty = append(dirty, dirtied{n, cause})
		}
		n.retired = false
		n.own(w.claims[id])
		p.live[id] = n
	}
	for _, n := range p.live {
		if p.rehold(n) {
			dirty = append(dirty, dirtied{n, sched.Recheck})
		}
	}
	p.applyTargets(w)
	p.findDepartures(old, why)
	changed := slices.Concat(fresh, edited)
	p.adopt(changed)
	for _, n := range changed {
		p.record(n)
	}
	p.removeRetired(old)
	return dirty
}

func conflictError(w *Wiring, id graph.ID) error {
	if conflict, ok := w.conflicts[id]; ok {
		return errors.New(conflict.Detail)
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
		p.scheduler.Mark(d.node.state, d.cause, now)
	}
	p.scheduler.Rewire(vertices, edges)
	p.flushSoon()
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
