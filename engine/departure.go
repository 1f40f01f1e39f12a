package engine

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// removals is the part of a program that deals with what has left it.
type removals struct {
	departures map[string]*departure // by key
	reverts    []*node
	timer      *time.Timer

	loads       int
	noResources bool
	suspended   bool
	revertAll   bool
	// reverted says that some nodes in reverts have done their work.
	reverted bool
	// awaitsHeir says that a departure waits to see whether it was renamed.
	awaitsHeir bool
}

// departure is a record whose key no vertex of the graph has.
type departure struct {
	key    string
	record record
	// last is the resource as it had converged in this process, if it had.
	last Resource
	// dir, if set, takes the place of the record's.
	dir string
	// due is when it has been gone long enough to be taken for gone.
	due   time.Time
	state departureState
	// covered says that an unknown vertex stands for its address.
	covered bool
	// awaits is the unknown vertex that keeps it from being reverted.
	awaits string
	// hold is all that keeps it from being reverted.
	hold     *Hold
	reported bool
}

type departureState uint8

const (
	undecided departureState = iota
	unmanaged
	reverting
)

// isSpared reports whether what the resource managed must not be purged.
func (d *departure) isSpared() bool {
	return d != nil && (d.state == undecided || d.record.OnRemove == onRemoveKeep)
}

// claim returns what the resource owned. If that is nothing, nobody owns the result.
func (d *departure) claim() Thing {
	space, name, _ := strings.Cut(d.key, "=")
	return Thing{space, name}
}

type changeCause bool

const (
	byEdit changeCause = false
	byData changeCause = true
)

// findDepartures compares the records with the live nodes.
func (p *Program) findDepartures(before []*node, why changeCause) {
	live := make(map[string]*node, len(p.live))
	for _, n := range p.live {
		live[n.key] = n
	}
	for key, d := range p.departures {
		if n := live[key]; n != nil {
			d.returnAs(n)
			delete(p.departures, key)
		}
	}
	for key := range p.records {
		if live[key] == nil && p.departures[key] == nil {
			p.depart(key, why)
		}
	}
	for _, n := range before {
		if d := p.departures[n.key]; d != nil && n.retired && n.state.Converged() {
			d.last = n.last
		}
	}
}

func (p *Program) depart(key string, why changeCause) {
	r, err := p.readRecord(key)
	if err != nil {
		p.emit(Event{Type: Warning, Message: fmt.Sprintf("the record of %s is damaged, so it cannot be reverted: %v", key, err)})
		delete(p.records, key)
		return
	}
	r.Lost = r.Lost || why == byData
	d := &departure{key: key, record: r}
	if p.loads > 0 {
		d.due = p.dueFrom(time.Now())
	}
	p.departures[key] = d
}

// returnAs spares a resource that is back unchanged from being taken for new, so
// that a file caught half saved runs no command again.
func (d *departure) returnAs(n *node) {
	if d.state != reverting && d.last != nil && n.state.Outcome() == 0 && reflect.DeepEqual(d.last, n.last) {
		n.state.Resume()
	}
}

func (p *Program) sortedDepartures() []*departure {
	list := make([]*departure, 0, len(p.departures))
	for _, d := range p.departures {
		list = append(list, d)
	}
	slices.SortFunc(list, func(a, b *departure) int {
		return cmp.Or(strings.Compare(a.record.Address, b.record.Address), strings.Compare(a.key, b.key))
	})
	return list
}

// unknowns are the vertices that a departure may yet turn out to be.
type unknowns map[string]bool

func (p *Program) unknownAddresses() unknowns {
	addresses := unknowns{}
	for _, n := range p.live {
		if mayOwnAnything(n.vertex, n.owns) {
			addresses[n.vertex.Address] = true
		}
	}
	return addresses
}

// mayOwnAnything reports whether it is too early to tell what a vertex manages.
func mayOwnAnything(v *Vertex, owns []Thing) bool {
	_, claims := v.Resource.(Claimer)
	return !v.isData() && (v.isPlaceholder() || claims && len(owns) == 0 && (v.Unknown || v.Err != nil))
}

// covering returns the unknown vertex that has this address or stands for it.
func (u unknowns) covering(address string) string {
	for end := len(address); end > 0 && len(u) > 0; end = strings.LastIndexAny(address[:end], ".[:") {
		if u[address[:end]] {
			return address[:end]
		}
	}
	return ""
}

func (u unknowns) first() (address string) {
	for other := range u {
		if address == "" || other < address {
			address = other
		}
	}
	return address
}

// recheckAround checks the directory that held a resource which is now gone for
// good, since that may purge what it has spared so far.
func (p *Program) recheckAround(d *departure, now time.Time) {
	if owner, ok := nearestOwner(p.engine.owners, d.claim()); ok && owner.state.Started() {
		owner.program.scheduler.Dirty(owner.state, sched.Recheck, now)
	}
}
