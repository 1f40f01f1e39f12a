package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/groups"
	"github.com/tend/tend/etcd/simulated"
	"github.com/tend/tend/internal/wait"
)

const (
	simulatedHosts = 1000
	assignedGroups = 100
	// The hosts that stay renew their leases so rarely that it disturbs no timing.
	stayingTTL = 10 * time.Minute
	passingTTL = 3 * time.Second
)

// churnCost is the store's traffic for one host that joins a group, and is then lost.
type churnCost struct{ join, loss load }

type load struct{ messages, bytes int64 }

func (c churnCost) messages() float64 { return float64(c.join.messages + c.loss.messages) }

func (b *bench) groups() {
	size := max(b.scaled(simulatedHosts), 20)
	few := max(size/100, 1)
	s := b.simulate()
	b.table("What a join and a loss cost the store", "Hosts", "Readers of the group", "Join, messages", "Join, bytes", "Loss, messages", "Loss, bytes")
	var costs []churnCost
	for _, c := range []struct{ hosts, readers int }{{size / 10, few}, {size, few}, {size, size / 10}, {size, size}} {
		cost := s.churn(c.hosts, c.readers)
		b.row(thousands(c.hosts), thousands(c.readers), cost.join.messages, cost.join.bytes, cost.loss.messages, cost.loss.bytes)
		costs = append(costs, cost)
	}
	growth, each := costs[1].messages()/costs[0].messages(), (costs[3].messages()-costs[0].messages())/float64(size-few)
	b.target("A join and a loss among ten times the hosts", factor(growth)+" the messages", "at most 1.2x", growth <= 1.2)
	// A join changes the group once, and a loss twice: its capacity, then its members.
	b.target("A join and a loss, for each further reader", threeDigits(each)+" messages", "at most 3.3", each <= 3.3)
	b.assigning(s, size)
}

// churn grows the fleet to a size, and lets a host pass through a new group.
func (s *simulation) churn(hosts, readers int) (cost churnCost) {
	name := fmt.Sprint("churn", len(s.hosts), "-", readers)
	var staying []*simulated.Host
	for i := 0; len(staying) < hosts; i++ {
		if i == len(s.hosts) {
			s.join(stayingTTL, nil)
		}
		if s.hosts[i].LeaseTTL() == stayingTTL {
			staying = append(staying, s.hosts[i])
		}
	}
	labels := map[string]string{"group": name}
	s.declare(name, groups.Spec{Hosts: []string{staying[0].Name()}, Minimum: 2, Labels: labels})
	sizes := make([]atomic.Int64, readers)
	for i := range sizes {
		follow(staying[i], name, &sizes[i])
	}
	s.awaitSizes(sizes, 1)
	passing := s.join(passingTTL, labels)
	cost.join = s.awaitSizes(sizes, 2)
	passing.Die()
	cost.loss = s.awaitSizes(sizes, 1)
	return cost
}

// awaitSizes returns the traffic since it last did, once all readers see a size and
// the store has fallen silent.
func (s *simulation) awaitSizes(sizes []atomic.Int64, want int64) load {
	for i := range sizes {
		for sizes[i].Load() != want {
			check(wait.Sleep(s.ctx, time.Millisecond))
		}
	}
	for last := int64(-1); last != s.traffic.messages.Load(); {
		last = s.traffic.messages.Load()
		check(wait.Sleep(s.ctx, 500*time.Millisecond))
	}
	return load{s.traffic.messages.Swap(0), s.traffic.bytes.Swap(0)}
}

// assigning times groups of 1% to 100%, which makes for some fifty on each host.
func (b *bench) assigning(s *simulation, hosts int) {
	var declarations, joins times
	for i := range assignedGroups {
		started := time.Now()
		s.declare(fmt.Sprint("share", i+1), groups.Spec{Percentage: i + 1})
		declarations = append(declarations, time.Since(started))
	}
	for range b.repeats {
		started := time.Now()
		h := s.join(stayingTTL, nil)
		check(etcd.Until(s.ctx, func(w etcd.Reader) bool {
			m, _ := groups.Read(s.ctx, s.admin, w, fmt.Sprint("share", assignedGroups)) // an error has no members
			return m.Has(h.Name())
		}))
		joins = append(joins, time.Since(started))
	}
	title := fmt.Sprintf("Assigning %d groups on %s hosts", assignedGroups, thousands(hosts))
	b.table(title, "What", "Median", "Slowest", "Runs")
	b.spread("declaring one more group", declarations, 1)
	b.spread("from a host's start to the new members of all", joins, 1)
	b.costsAtMost(title+", the slowest", max(declarations.quantile(1), joins.quantile(1)), 0.1, "a lease", etcd.DefaultLeaseTTL)
}

func (s *simulation) declare(name string, spec groups.Spec) {
	check(must(groups.Declare(s.ctx, s.admin, name, &spec)).Commit(s.ctx))
}
