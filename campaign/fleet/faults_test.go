package fleet

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tend/tend/campaign/fleet/history"
	"github.com/tend/tend/etcd"
)

// fault is a harm and whom it is done to.
type fault struct {
	harm   harm
	target target
}

func (x fault) String() string { return x.harm.name + " " + x.target.name }

type harm struct {
	name   string
	strike func(*fleet, []*machine) (heal func())
}

var (
	cut   = harm{"cut off", func(f *fleet, victims []*machine) func() { return f.partition(victims...) }}
	split = harm{"split", func(f *fleet, victims []*machine) func() { return f.split(victims...) }}
	pause = harm{"pause", each((*machine).pause)}
	kill  = harm{"kill", each((*machine).kill)}
)

func each(strike func(*machine) func()) func(*fleet, []*machine) func() {
	return func(_ *fleet, victims []*machine) func() {
		var heals []func()
		for _, m := range victims {
			heals = append(heals, strike(m))
		}
		return func() {
			for _, heal := range heals {
				heal()
			}
		}
	}
}

// target chooses among the machines by their order in shuffled, so that what it finds
// has no bearing on the random numbers that follow.
type target struct {
	name   string
	choose func(f *fleet, shuffled []*machine) []*machine
}

var (
	someAgents = target{"some agents", func(f *fleet, shuffled []*machine) []*machine {
		return without(shuffled, f.servers...)[:max(1, len(f.agents)/4)]
	}}
	mostAgents = target{"most agents", func(f *fleet, shuffled []*machine) []*machine {
		return without(shuffled, f.servers...)[:len(f.agents)*2/3]
	}}
	slotHolders = target{"the holders of slots", func(f *fleet, shuffled []*machine) []*machine {
		state, agents := f.recorder.State(), without(shuffled, f.servers...)
		holders := slices.DeleteFunc(slices.Clone(agents), func(m *machine) bool { return len(state.Under(etcd.SlotsSpace+m.name+"/")) == 0 })
		if len(holders) == 0 {
			return agents[:1]
		}
		return holders
	}}
	leader   = target{"the leader", func(f *fleet, _ []*machine) []*machine { return []*machine{f.leader()} }}
	follower = target{"a follower", func(f *fleet, shuffled []*machine) []*machine {
		return without(without(shuffled, f.agents...), f.leader())[:1]
	}}
	// The agents that are cut off with a leader can reach no other member.
	leadersSide = target{"the leader and some agents", func(f *fleet, shuffled []*machine) []*machine {
		return append(someAgents.choose(f, shuffled), f.leader())
	}}
	quorum = target{"two servers", func(f *fleet, shuffled []*machine) []*machine { return without(shuffled, f.agents...)[:2] }}
	store  = target{"all servers", func(f *fleet, _ []*machine) []*machine { return f.servers }}

	driver    = holderOf("the coordinator of updates", "deployments/")
	keeper    = holderOf("the keeper of groups", "groups/")
	puppeteer = holderOf("the coordinator of Puppet runs", "name-deployment%2Fpuppet/")
)

// allFaults are what a schedule is drawn from.
func allFaults() []fault {
	faults := []fault{{split, store}, {pause, quorum}, {kill, quorum}, {cut, leadersSide}}
	for _, harm := range []harm{cut, pause, kill} {
		for _, target := range []target{someAgents, mostAgents, slotHolders, leader, follower, store, driver, keeper, puppeteer} {
			faults = append(faults, fault{harm, target})
		}
	}
	return faults
}

// quickFaults wait out no lease of a server's, which is long.
var quickFaults = []fault{{cut, slotHolders}, {pause, puppeteer}, {kill, leader}}

// schedule has each fault once before it has any again.
func (f *fleet) schedule(length int) (faults []fault) {
	for len(faults) < length {
		round := slices.DeleteFunc(allFaults(), func(x fault) bool { return !regexp.MustCompile(*only).MatchString(x.String()) })
		if len(round) == 0 {
			f.t.Fatalf("-only %q matches none of %v", *only, allFaults())
		}
		f.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		faults = append(faults, round...)
	}
	return faults[:length]
}

func (f *fleet) leader(but ...*machine) (leader *machine) {
	f.await("a server leads", func() error {
		for i, m := range f.servers {
			leader = m
			if !slices.Contains(but, m) && f.recorder.Leader(f.t.Context(), i) {
				return nil
			}
		}
		return errors.New("none does")
	})
	return leader
}

func (f *fleet) holder(state history.State, seat string) *machine {
	name := strings.TrimPrefix(history.Decode[etcd.Leader](state[seat]).Host, "server@")
	return f.machines[slices.Index(names(f.machines), name)]
}

func holderOf(name, seat string) target {
	return target{name, func(f *fleet, _ []*machine) (holders []*machine) {
		f.await(name+" is elected", func() error {
			state := f.recorder.State()
			if elections := state.Leaders(seat); len(elections) > 0 {
				holders = append(holders, f.holder(state, elections[0]))
			}
			return expect(holders != nil, "the seats are %v", state.Leaders(""))
		})
		return holders
	}}
}

// endure strikes a fault into updates of all deployments, and heals it once it has told.
// It returns whether any of them was still under way.
func (f *fleet) endure(x fault, kind string) (during bool) {
	updates := []update{f.newUpdate(pool, good), f.newUpdate(puppet, good), f.newUpdate(app, kind)}
	// One update may be sent into the fault, and so be lost, or stored with its reply lost.
	var late []update
	if at := f.random.IntN(2 * len(updates)); at < len(updates) && thorough() {
		late = append(late, updates[at])
		updates = slices.Delete(updates, at, at+1)
	}
	shuffled := slices.Clone(f.machines)
	f.random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	moment, restart := f.random.Int64N(int64(5*len(f.agents))), f.random.IntN(2) == 0
	dwell := time.Duration(f.random.Int64N(int64(3 * *lease)))

	f.begin(updates...)
	moment += f.recorder.Head()
	f.await("the updates get on", func() error { return expect(f.recorder.Head() >= moment || f.underWay() == nil, "%v", f.underWay()) })
	var sending sync.WaitGroup
	defer sending.Wait()
	for _, u := range late {
		sending.Go(func() { _ = f.send(u) }) // the history tells what came of it
	}
	victims := x.target.choose(f, shuffled)
	during = f.underWay() != nil
	f.t.Logf("%s: %v", x, victims)
	heal := x.harm.strike(f, victims)
	f.awaitLoss(victims)
	if thorough() {
		spared := without(without(shuffled, victims...), f.servers...)
		if restart { // perhaps with no store to start from
			spared[0].kill()()
		}
		f.drift(spared[0])
		time.Sleep(dwell)
	}
	heal()
	return during
}

// awaitLoss waits until the rest of the fleet has gone on without the victims, if it can.
func (f *fleet) awaitLoss(victims []*machine) {
	if len(without(f.servers, victims...)) < 2 {
		time.Sleep(*lease) // nothing tells of it, but that every lease is overdue
		return
	}
	f.leader(victims...)
	f.await("the victims lose their leases", func() (err error) {
		state := f.recorder.State()
		for _, m := range victims {
			err = errors.Join(err, expect(!isLive(state, m), "%s is live", m))
		}
		for _, seat := range state.Leaders("") {
			if m := f.holder(state, seat); thorough() || slices.Contains(f.agents, m) {
				err = errors.Join(err, expect(!slices.Contains(victims, m), "%s has %s", m, seat))
			}
		}
		return err
	})
}
