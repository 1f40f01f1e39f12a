package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/graph"
	"github.com/tend/tend/internal/suggest"
)

// isTargeted reports whether the program is to work on an address.
func (p *Program) isTargeted(address string) bool {
	targets := p.options.Targets
	return len(targets) == 0 || slices.ContainsFunc(targets, func(target string) bool { return within(address, target) })
}

// hits reports whether a target names the vertex, or an instance that it may become.
func hits(target string, v *Vertex) bool {
	return within(v.Address, target) || v.isPlaceholder() && within(target, v.Address)
}

// applyTargets skips every node that no target needs, and counts the resources.
func (p *Program) applyTargets(w *Wiring) {
	if p.options.SharedOnly {
		p.applySharing(w)
		return
	}
	var needed []bool
	if len(p.options.Targets) > 0 {
		var starts []graph.ID
		for id, n := range p.live {
			if slices.ContainsFunc(p.options.Targets, func(target string) bool { return hits(target, n.vertex) }) {
				starts = append(starts, graph.ID(id))
			}
		}
		needed = w.Reversed().Reach(starts...)
	}
	p.summary.Resources = 0
	for id, n := range p.live {
		v := n.vertex
		n.state.Spec.Skip = needed != nil && !needed[id] && !v.IsJoin()
		if !n.state.Spec.Skip && v.Resource != nil && !v.isData() {
			p.summary.Resources++
		}
	}
}

// checkTargets refuses a target that names nothing, in the graph or the journal.
func (p *Program) checkTargets(vertices []*Vertex) (problems Diagnostics) {
	for _, target := range p.options.Targets {
		if slices.ContainsFunc(vertices, func(v *Vertex) bool { return hits(target, v) }) || p.hasRecordWithin(target) {
			continue
		}
		addresses := func(yield func(string) bool) {
			for _, v := range vertices {
				if !yield(v.Address) {
					return
				}
			}
		}
		problems = append(problems, Diagnostic{
			Summary: "Unknown target",
			Detail:  fmt.Sprintf("The program has no %s.%s", target, suggest.Sentence(target, addresses)),
		})
	}
	return problems
}

func (p *Program) hasRecordWithin(target string) bool {
	for key := range p.records {
		if r, err := p.readRecord(key); err == nil && within(r.Address, target) {
			return true
		}
	}
	return false
}

// checkDependents refuses to revert a target from under something that stays. A
// command that merely listens to it is owed a refresh.
func (p *Program) checkDependents() (problems Diagnostics) {
	if len(p.options.Targets) == 0 {
		return nil
	}
	departures := p.sortedDepartures()
	nodes := make([]*node, len(departures))
	var targets []graph.ID
	for i, d := range departures {
		nodes[i] = &node{vertex: d.vertex, claims: d.claims}
		if _, covered := p.coveredBy(d, Holder.Stays); d.state == reverting && !covered {
			targets = append(targets, graph.ID(i))
		}
	}
	var staying []string
	for i, depends := range p.wireReversed(nodes).Reversed().Reach(targets...) {
		if d := departures[i]; depends && !p.isTargeted(d.record.Address) && p.wouldBeStranded(d) {
			staying = append(staying, d.record.Address)
		}
	}
	if staying == nil {
		p.oweListeners(departures)
		return nil
	}
	return Diagnostics{{
		Summary: "Others depend on the target",
		Detail:  fmt.Sprintf("Nothing was reverted, since these depend on it and would stay: %s. Name them with --target too, and they go first.", abridge(staying)),
	}}
}

// wouldBeStranded reports whether a resource manages something that a revert would undo.
func (p *Program) wouldBeStranded(d *departure) bool {
	_, reverts := d.vertex.Resource.(Reverter)
	return reverts && d.claims.owned > 0 && d.record.OnRemove != onRemoveKeep && !d.record.Noop
}

// oweListeners leaves the next run the refreshes that a revert without a graph cannot pay.
func (p *Program) oweListeners(departures []*departure) {
	sources, leaving := p.recordedSources(), map[string]bool{}
	for _, d := range departures {
		leaving[d.record.Address] = leaving[d.record.Address] || d.state == reverting
	}
	isJoin := func(address string) bool { return p.departures[joinKey(address)] != nil }
	for _, d := range departures {
		for source := range sources.of(d.record.Address, isJoin) {
			if leaving[source] && d.state != reverting && d.record.Kind != "" {
				p.amendNote(d.record.Address, func(n *note) { n.Debt |= sched.Owed })
			}
		}
	}
}

func abridge(addresses []string) string {
	const most = 20
	if len(addresses) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(addresses[:most], ", "), len(addresses)-most)
	}
	return strings.Join(addresses, ", ")
}
