package engine

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// removals is the part of a program that deals with what has left it.
type removals struct {
	departures map[string]*departure // by key
	departed   map[Thing][]departedHolding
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
	// vertex is rebuilt from the record.
	vertex *Vertex
	claims claimSet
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
	// succeeded says that resources of the program hold all that it did, and done that
	// it has been reverted.
	succeeded, done bool
	// yielded says that its revert, which may still run, leaves to others all that is left.
	yielded bool
}

type departedHolding struct {
	departure *departure
	owner     bool
	claims    []Claim
}

type departureState uint8

const (
	undecided departureState = iota
	unmanaged
	reverting
)

func (d *departure) tenure() Tenure {
	switch {
	case d.state == reverting:
		return Leaving
	case d.state == undecided, d.record.OnRemove == onRemoveKeep:
		return Spared
	}
	return Abandoned
}

// identity returns the key that the resource had, and may have shared with others.
func (d *departure) identity() string {
	key, _, _ := strings.Cut(d.key, sharedRecord)
	return key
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
		live[n.record] = n
	}
	for key, d := range p.departures {
		if n := live[key]; n != nil {
			d.returnAs(n)
			delete(p.departures, key)
		}
	}
	if len(p.departures) == 0 {
		p.departed = map[Thing][]departedHolding{}
	}
	for key := range p.records {
		if live[key] == nil && p.departures[key] == nil {
			p.depart(key, why)
		}
	}
	for _, n := range before {
		if d := p.departures[n.record]; d != nil && n.retired && n.state.Converged() {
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
	d.vertex = r.vertex(p.engine.kinds)
	d.claims = r.claims(d.vertex)
	d.claims.byThing(func(claims []Claim, owned bool) {
		p.departed[claims[0].Thing] = append(p.departed[claims[0].Thing], departedHolding{d, owned, claims})
	})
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
		if mayOwnAnything(n.vertex, n.claims) {
			addresses[n.vertex.Address] = true
		}
	}
	return addresses
}

// mayOwnAnything reports whether it is too early to tell what a vertex manages.
func mayOwnAnything(v *Vertex, claims claimSet) bool {
	_, claimer := v.Resource.(Claimer)
	return !v.isData() && (v.isPlaceholder() || claimer && claims.owned == 0 && (v.Unknown || v.Err != nil))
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

// recheckAround checks the neighbours of a resource that has let go of its path: they
// may purge what they have spared so far, or have a part of it to set.
func (p *Program) recheckAround(claims claimSet, now time.Time) {
	thing := Path(claims.real)
	around := slices.DeleteFunc(p.engine.declared(thing, nil), func(h Holder) bool { return !h.Owner && claims.editsFile() })
	for dir, more := thing.parent(); more; dir, more = dir.parent() {
		around = append(around, p.engine.declared(dir, nil)...)
	}
	for _, dirty := range recheck(around) {
		dirty.mark(nil, now)
	}
}
