package engine

import (
	"maps"
	"slices"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/graph"
)

// These keep a refresh from being lost to an edit that removes its source or its listener.

// sourcesByListener has, by address, those that refresh it directly.
type sourcesByListener map[string][]string

func (s sourcesByListener) add(address string, after, before []spec.Edge) {
	for _, edge := range after {
		if edge.Refresh {
			s[address] = append(s[address], edge.Address)
		}
	}
	for _, edge := range before {
		if edge.Refresh {
			s[edge.Address] = append(s[edge.Address], address)
		}
	}
}

// of returns the sources of an address, also through joins.
func (s sourcesByListener) of(address string, isJoin func(string) bool) map[string]bool {
	found := map[string]bool{}
	for open := []string{address}; len(open) > 0; open = open[1:] {
		for _, source := range s[open[0]] {
			if !found[source] && isJoin(source) {
				open = append(open, source)
			}
			found[source] = true
		}
	}
	return found
}

// passDueRefreshes is for a listener that is replaced, as when a command that failed is
// corrected and renamed in one edit. What it was owed goes to the new nodes that listen to
// any of the same sources. It comes before their records are written.
func (p *Program) passDueRefreshes(edited []graph.ID) {
	owed := slices.DeleteFunc(p.sortedOrphans(), func(o *orphan) bool {
		note := p.notes[journalKey(o.record.Address)]
		return !note.isRefreshDue() || p.nodes[o.record.Address] != nil && !p.nodes[o.record.Address].retired
	})
	if len(owed) == 0 {
		return
	}
	before, now := p.recordedSources(), sourcesByListener{}
	for _, n := range p.live {
		now.add(n.vertex.Address, n.vertex.After, n.vertex.Before)
	}
	isJoin := func(address string) bool {
		return p.hasRecord(joinKey(address)) || p.nodes[address] != nil && p.nodes[address].vertex.IsJoin()
	}
	waiting := map[string][]*orphan{}
	for _, o := range owed {
		for source := range before.of(o.record.Address, isJoin) {
			waiting[source] = append(waiting[source], o)
		}
	}
	for _, id := range edited {
		n := p.live[id]
		if p.hasRecord(n.record) || n.vertex.IsJoin() || n.vertex.IsData() {
			continue
		}
		for source := range now.of(n.vertex.Address, isJoin) {
			for _, o := range waiting[source] {
				n.state.Inherit(sched.RefreshDue)
				p.amendNote(n.state.Name, func(note *note) { note.Pending |= sched.RefreshDue })
				p.amendNote(o.record.Address, func(note *note) { note.setPending(note.Pending &^ sched.RefreshDue) })
			}
		}
	}
}

func (p *Program) recordedSources() sourcesByListener {
	sources := sourcesByListener{}
	for key := range p.records {
		r, _ := p.readRecord(key) // a damaged one has no edges
		sources.add(r.Address, r.After, r.Before)
	}
	return sources
}

// keepListener is for a block that is deleted along with its entry in refresh_on. The
// edge moves to the orphan's record, so that its revert still refreshes the listener.
func (p *Program) keepListener(listener string, was, is []spec.Edge) {
	lost := map[string]bool{}
	for _, edge := range was {
		lost[edge.Address] = lost[edge.Address] || edge.Refresh
	}
	for _, edge := range is {
		lost[edge.Address] = lost[edge.Address] && !edge.Refresh
	}
	maps.DeleteFunc(lost, func(_ string, isLost bool) bool { return !isLost })
	if len(lost) == 0 {
		return
	}
	heard := spec.Edge{Address: listener, Refresh: true}
	for _, o := range p.orphans {
		if lost[o.record.Address] && !slices.Contains(o.record.Before, heard) {
			o.record.Before = append(o.record.Before, heard)
			p.writeRecord(o.key, o.record)
		}
	}
}

// passListening is for a listener that leaves while another holds the same thing. What
// leaves with it refreshes that one.
func (p *Program) passListening(o *orphan) {
	if o.claims.Identity == (resource.Thing{}) || o.claims.Identity.IsPath() {
		return
	}
	for _, successor := range p.appendDeclared(nil, o.claims.All[0].Thing, nil) {
		if successor.key != o.identity() {
			continue
		}
		sources := slices.Clone(o.record.After)
		for _, other := range p.orphans {
			if slices.Contains(other.record.Before, spec.Edge{Address: o.record.Address, Refresh: true}) {
				sources = append(sources, spec.Edge{Address: other.record.Address, Refresh: true})
			}
		}
		p.keepListener(successor.Address, sources, nil)
		return
	}
}
