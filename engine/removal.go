package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tend/tend/engine/journal"
)

// Revert takes every resource in the journal for removed, and reverts all but
// those to be kept. It stands in for [Program.Load]. The vertices of the
// program as it is now, if it can be had, may add to what the journal says.
func (p *Program) Revert(current []*Vertex) error {
	p.engine.mu.Lock()
	defer p.engine.unlock()
	if problems := p.checkTargets(current); problems != nil {
		return problems
	}
	p.revertAll, p.news = true, true
	p.findDepartures(nil, byEdit)
	byAddress := map[string]*departure{}
	for _, d := range p.departures {
		if !d.record.Dropped {
			byAddress[d.identity()+d.record.Address], byAddress[d.key] = d, d
		}
	}
	for _, v := range current {
		key := identity(v, v.claims().set())
		if d := cmp.Or(byAddress[key+v.Address], byAddress[key]); d != nil && v.isComplete() {
			if err := d.record.supplement(v); err != nil {
				return err
			}
		}
	}
	now := time.Now()
	p.decideDepartures(now)
	if problems := p.checkDependents(); problems != nil {
		return problems
	}
	p.reschedule(now)
	return nil
}

func (p *Program) noteLoad(g Graph, now time.Time) {
	if p.suspended || p.noResources {
		// The wait starts over: this may be the next state of a file being saved.
		for _, d := range p.departures {
			d.due = p.dueFrom(now)
		}
	}
	p.loads++
	p.noResources, p.suspended = g.NoResources, g.HasEmptyFile && p.engine.isAgent()
}

// dueFrom returns when something that is missed now may be taken for gone.
func (p *Program) dueFrom(now time.Time) time.Time {
	if !p.engine.isAgent() {
		return now
	}
	return now.Add(p.options.RevertDelay)
}

// whyKept is the policy of removal. It is empty for what is to be reverted.
func (p *Program) whyKept(d *departure) string {
	r := d.record
	switch kind := p.engine.kinds[r.Kind]; {
	case r.OnRemove == onRemoveKeep:
		return `it has on_remove = "keep"`
	case r.Noop:
		return "it has noop = true"
	case d.succeeded && !p.noResources:
		return ""
	case p.revertAll:
		return ""
	case p.noResources:
		return "a program with no resource blocks prunes nothing, but tend revert does"
	case p.keepsRemoved():
		return "the update skips uninstalling"
	case r.OnRemove == onRemoveRevert:
		return ""
	case p.isLeaving():
		return "the deployment no longer selects this host"
	case kind != nil && kind.Precious && !r.Dropped:
		return `only on_remove = "revert" or tend revert removes one of its kind`
	case r.Lost && p.engine.isAgent():
		return "no edit removed it, so an agent does not prune it, but tend apply --prune does"
	case !p.options.Prune:
		return "--prune reverts it"
	}
	return ""
}

// decideDepartures settles what can be settled now, and reports whether there is
// more to revert than before.
func (p *Program) decideDepartures(now time.Time) (more bool) {
	stopTimer(p.timer)
	if p.awaitsHeir = false; len(p.departures) == 0 || p.suspended || p.installing {
		return false
	}
	unknown := p.unknownAddresses()
	anyUnknown, heirs := unknown.first(), p.unknownHeirs()
	var next time.Time
	resources := 0
	for _, d := range p.sortedDepartures() {
		p.cover(d, unknown.covering(d.record.Address) != "", now)
		if d.record.Kind == "" {
			continue
		}
		if d.record.OnRemove != onRemoveKeep {
			resources++
		}
		if d.covered || d.state == reverting || !p.isTargeted(d.record.Address) {
			continue
		}
		var heir string
		if d.mayBeRenamed() {
			heir = cmp.Or(heirs[d.record.Kind], heirs[""])
			p.awaitsHeir = p.awaitsHeir || heir != ""
		} else if d.key != d.record.Address {
			heir = anyUnknown
		}
		p.decide(d, heir, now)
		more = more || d.state == reverting
		if now.Before(d.due) && (next.IsZero() || d.due.Before(next)) {
			next = d.due
		}
	}
	if resources == 0 {
		p.forgetJoins()
	}
	if !next.IsZero() {
		p.timer = p.after(next.Sub(now), func() {
			if now := time.Now(); p.decideDepartures(now) {
				p.reschedule(now)
			}
		})
	}
	return more
}

// cover holds a departure back while it is unknown whether it has left.
func (p *Program) cover(d *departure, covered bool, now time.Time) {
	if covered {
		d.state = undecided
		d.record.Lost = true // if it stays away, outputs have decided that
	} else if d.covered {
		d.due = p.dueFrom(now)
	}
	d.covered = covered
}

// decide settles a departure, unless the vertex at heir may turn out to be the
// same resource under another name.
func (p *Program) decide(d *departure, heir string, now time.Time) {
	_, d.succeeded = p.coveredBy(d, func(h Holder) bool { return h.Tenure == Declared && h.program == p })
	if d.state == undecided {
		p.passListening(d)
	}
	reason := p.whyKept(d)
	if reason != "" && (heir == "" || !d.mayBeRenamed()) {
		p.reportUnmanaged(d, reason)
		heir = ""
	}
	switch d.awaits = ""; {
	case now.Before(d.due), p.noResources && p.engine.isAgent():
	case heir != "":
		d.awaits = heir
	case reason == "":
		if !p.withholdRevert(d) {
			d.state = reverting
		}
		return
	case d.state == undecided:
		d.state = unmanaged
		p.recheckAround(d.claims, now)
	}
	d.hold = nil
}

// reportUnmanaged speaks once in each process, or if the resource asked to be
// kept, once in all.
func (p *Program) reportUnmanaged(d *departure, reason string) {
	r := &d.record
	if d.reported || r.Left && r.OnRemove == onRemoveKeep && !p.revertAll {
		return
	}
	event := Event{Type: Unmanaged, Address: r.Address, Manages: d.claims.subjects(), Cause: causeRemoved, Notes: []string{reason}}
	if r.Dropped {
		event.Notes = []string{"this is about what was dropped from its list", reason}
	} else if p.nodes[r.Address] != nil && d.claims.identity != (Thing{}) {
		event.Notes = []string{fmt.Sprintf("this is about the %s, which it managed before", d.claims.identity), reason}
	}
	if r.OnRemove != onRemoveKeep {
		for _, tree := range p.engine.fillersAround(Path(d.claims.real), nil) {
			event.Source = cmp.Or(event.Source, tree.Address)
		}
	}
	p.scrubber.Add(r.secrets()...)
	p.emit(event)
	if d.reported = true; !p.revertAll {
		r.Left = true
		p.writeRecord(d.key, *r)
	}
}

// forgetJoins drops the joins that are gone, once no revert needs their edges.
func (p *Program) forgetJoins() {
	for _, d := range p.departures {
		if !d.covered && d.record.Kind == "" {
			p.forget(d)
			p.ledger.put(journal.Memos, d.key, nil) // a data source has one
		}
	}
}

// forget drops the record of a departure, and its note unless the address lives on.
func (p *Program) forget(d *departure) {
	p.deleteRecord(d.key)
	delete(p.departures, d.key)
	if d.succeeded {
		for _, h := range p.appendDeclared(nil, d.claims.all[0].Thing, nil) {
			p.passNote(d.record.Address, h.node)
			p.scheduler.Dirty(h.node.state, 0, time.Now())
		}
	}
	if p.nodes[d.record.Address] == nil {
		p.dropNote(d.record.Address)
	}
}

// reportHeldReverts tells of the reverts that still wait when the work runs out.
func (p *Program) reportHeldReverts() {
	for _, d := range p.sortedDepartures() {
		if d.awaits == "" || d.reported || p.whyKept(d) != "" {
			continue
		}
		d.reported = true
		event := Event{Type: Warning, Address: d.record.Address, Cause: causeRemoved, Source: d.awaits}
		event.Message = fmt.Sprintf("it is not reverted until it is known what %s manages", d.awaits)
		if p.options.DryRun {
			event.Type, event.Unknown, event.Message = Planned, true, ""
		}
		p.emit(event)
	}
}
