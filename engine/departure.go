package engine

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/internal/schema"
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
}

// departure is a record whose key no vertex of the graph has.
type departure struct {
	key    string
	record record
	// last is the resource as it had converged in this process, if it had.
	last Resource
	// due is when it has been gone long enough to be taken for gone.
	due   time.Time
	state departureState
	// covered says that an unknown vertex stands for its address.
	covered bool
	// awaits is the unknown vertex that keeps it from being reverted.
	awaits   string
	reported bool
}

type departureState uint8

const (
	undecided departureState = iota
	unmanaged
	reverting
)

func (d *departure) mayReturn() bool { return d != nil && d.state == undecided }

// claim returns what the resource owned. If that is nothing, nobody owns the result.
func (d *departure) claim() Claim {
	space, name, _ := strings.Cut(d.key, "=")
	return Claim{space, name}
}

type departureCause bool

const (
	byEdit departureCause = false
	byData departureCause = true
)

// findDepartures compares the records with the live nodes.
func (p *Program) findDepartures(before []*node, why departureCause) {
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

func (p *Program) depart(key string, why departureCause) {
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

// adopt finds renamed resources among those that own nothing, such as commands:
// a new one with the kind and arguments of a departed one takes its place.
func (p *Program) adopt(fresh []*node) {
	if len(p.departures) == 0 {
		return
	}
	unknown := p.unknownAddresses()
	candidates := map[string][]*departure{}
	for _, d := range p.sortedDepartures() {
		if r := d.record; d.key == r.Address && r.Arguments != nil && d.state != reverting && unknown.covering(r.Address) == "" {
			candidates[r.Kind+string(r.Arguments)] = append(candidates[r.Kind+string(r.Arguments)], d)
		}
	}
	for _, n := range fresh {
		if _, known := p.records[n.key]; known || len(candidates) == 0 || !n.vertex.isComplete() || n.owns != nil || n.state.Spec.Skip {
			continue
		}
		arguments, _ := schema.Marshal(n.vertex.Resource) // nil matches nothing
		signature := n.vertex.Kind.ID() + string(arguments)
		if same := candidates[signature]; len(same) > 0 && p.move(same[0], n) == nil {
			candidates[signature] = same[1:]
		}
	}
}

func (p *Program) move(d *departure, n *node) error {
	writes, err := p.ledger.list(journal.Originals, partKey(d.key, ""))
	if err != nil {
		return err
	}
	memo, err := p.ledger.get(journal.Memos, d.key)
	if err != nil {
		return err
	}
	for _, old := range append(writes, journal.Write{Table: journal.Memos, Key: d.key, Value: memo}) {
		moved := journal.Write{Table: old.Table, Key: n.key + strings.TrimPrefix(old.Key, d.key), Value: old.Value}
		p.ledger.write(moved, journal.Write{Table: old.Table, Key: old.Key})
	}
	p.passNote(d.record.Address, n)
	d.returnAs(n)
	p.deleteRecord(d.key)
	delete(p.departures, d.key)
	return nil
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
func mayOwnAnything(v *Vertex, owns []Claim) bool {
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
