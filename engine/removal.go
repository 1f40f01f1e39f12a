package engine

import (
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
	for _, v := range current {
		key := identity(v, v.claims().Owns)
		if _, known := p.records[key]; known && v.isComplete() {
			if err := p.supplementRecord(key, v); err != nil {
				return err
			}
		}
	}
	now := time.Now()
	p.revertAll, p.news = true, true
	p.findDepartures(nil, byEdit)
	p.decideDepartures(now)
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

// wantsRevert is the policy of removal.
func (p *Program) wantsRevert(r record) bool {
	switch {
	case r.OnRemove == onRemoveKeep || r.Noop:
		return false
	case p.revertAll:
		return true
	case p.noResources:
		return false
	case r.OnRemove == onRemoveRevert:
		return true
	case !p.options.Prune || r.Lost && p.engine.isAgent():
		return false
	}
	kind := p.engine.kinds[r.Kind]
	return kind == nil || !kind.Precious
}

// decideDepartures settles what can be settled now, and reports whether there is
// more to revert than before.
func (p *Program) decideDepartures(now time.Time) (more bool) {
	stopTimer(p.timer)
	if len(p.departures) == 0 || p.suspended {
		return false
	}
	unknown := p.unknownAddresses()
	anyUnknown := unknown.first()
	var next time.Time
	resources := 0
	for _, d := range p.sortedDepartures() {
		p.cover(d, unknown.covering(d.record.Address) != "", now)
		if d.record.Kind == "" {
			continue
		}
		resources++
		if d.covered || d.state == reverting || !p.isTargeted(d.record.Address) {
			continue
		}
		p.decide(d, anyUnknown, now)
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

func (p *Program) decide(d *departure, anyUnknown string, now time.Time) {
	takenOver := p.engine.owners[d.claim()] != nil
	revert := p.wantsRevert(d.record) && !takenOver
	if !revert && !d.reported {
		d.reported = true
		p.emit(Event{Type: Unmanaged, Address: d.record.Address, Cause: causeRemoved})
		p.writeRecord(d.key, d.record, nil)
	}
	switch d.awaits = ""; {
	case now.Before(d.due), p.noResources && p.engine.isAgent():
	case revert && anyUnknown != "" && d.key != d.record.Address:
		d.awaits = anyUnknown // it may turn out to be this resource, renamed
	case revert:
		d.state = reverting
	case d.state == undecided:
		d.state = unmanaged
		p.recheckAround(d, now)
		if d.record.OnRemove == onRemoveKeep && !p.revertAll {
			p.deleteRecord(d.key)
			delete(p.departures, d.key)
		}
	}
}

// forgetJoins drops the joins that are gone, once no revert needs their edges.
func (p *Program) forgetJoins() {
	for _, d := range p.departures {
		if !d.covered {
			p.forget(d)
			p.ledger.put(journal.Memos, d.key, nil) // a data source has one
		}
	}
}

// forget drops the record of a departure, and its note unless the address lives on.
func (p *Program) forget(d *departure) {
	p.deleteRecord(d.key)
	delete(p.departures, d.key)
	if p.nodes[d.record.Address] == nil {
		p.dropNote(d.record.Address)
	}
}

// reportHeldReverts tells of the reverts that still wait when the work runs out.
func (p *Program) reportHeldReverts() {
	for _, d := range p.sortedDepartures() {
		if d.awaits == "" || d.reported {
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
