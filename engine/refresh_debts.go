package engine

import (
	"maps"
	"slices"

	"github.com/tend/tend/engine/internal/sched"
)

// These keep a refresh from being lost to an edit that removes its source or its listener.

// sourcesByListener has, by address, those that refresh it directly.
type sourcesByListener map[string][]string

func (s sourcesByListener) add(address string, after, before []Edge) {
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

// passOwedRefreshes is for a listener that is replaced, as when a command that failed is
// corrected and renamed in one edit. What it was owed goes to the new nodes that listen to
// any of the same sources. It comes before their records are written.
func (p *Program) passOwedRefreshes(nodes []*node) {
	owed := slices.DeleteFunc(p.sortedDepartures(), func(d *departure) bool {
		note := p.notes[journalKey(d.record.Address)]
		return !note.isOwed() || p.nodes[d.record.Address] != nil && !p.nodes[d.record.Address].retired
	})
	if len(owed) == 0 {
		return
	}
	before, now := p.recordedSources(), sourcesByListener{}
	for _, n := range p.live {
		now.add(n.vertex.Address, n.vertex.After, n.vertex.Before)
	}
	isJoin := func(address string) bool {
		_, recorded := p.records[joinKey(address)]
		return recorded || p.nodes[address] != nil && p.nodes[address].vertex.IsJoin()
	}
	waiting := map[string][]*departure{}
	for _, d := range owed {
		for source := range before.of(d.record.Address, isJoin) {
			waiting[source] = append(waiting[source], d)
		}
	}
	for _, n := range nodes {
		if _, recorded := p.records[n.record]; recorded || n.vertex.IsJoin() || n.vertex.isData() {
			continue
		}
		for source := range now.of(n.vertex.Address, isJoin) {
			for _, d := range waiting[source] {
				n.state.Inherit(sched.Owed)
				p.amendNote(n.state.Name, func(note *note) { note.Debt |= sched.Owed })
				p.amendNote(d.record.Address, func(note *note) { note.setDebt(note.Debt &^ sched.Owed) })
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
// edge moves to the departure's record, so that its revert still refreshes the listener.
func (p *Program) keepListener(listener string, was, is []Edge) {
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
	heard := Edge{Address: listener, Refresh: true}
	for _, d := range p.departures {
		if lost[d.record.Address] && !slices.Contains(d.record.Before, heard) {
			d.record.Before = append(d.record.Before, heard)
			p.writeRecord(d.key, d.record)
		}
	}
}

// passListening is for a listener that leaves while another holds the same thing. What
// leaves with it refreshes that one.
func (p *Program) passListening(d *departure) {
	if d.claims.identity == (Thing{}) || d.claims.identity.IsPath() {
		return
	}
	for _, heir := range p.appendDeclared(nil, d.claims.all[0].Thing, nil) {
		if heir.key != d.identity() {
			continue
		}
		sources := slices.Clone(d.record.After)
		for _, other := range p.departures {
			if slices.Contains(other.record.Before, Edge{Address: d.record.Address, Refresh: true}) {
				sources = append(sources, Edge{Address: other.record.Address, Refresh: true})
			}
		}
		p.keepListener(heir.Address, sources, nil)
		return
	}
}
