package main

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/groups"
	"github.com/tend/tend/etcd/simulated"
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

func (b *bench) groups() error {
	size := max(b.scaled(simulatedHosts), 20)
	few := max(size/100, 1)
	return b.simulate(func(s *simulation) error {
		b.table("What a join and a loss cost the store", "Hosts", "Readers of the group", "Join, messages", "Join, bytes", "Loss, messages", "Loss, bytes")
		var costs []churnCost
		for _, c := range []struct{ hosts, readers int }{{size / 10, few}, {size, few}, {size, size / 10}, {size, size}} {
			cost, err := b.churn(s, c.hosts, c.readers)
			if err != nil {
				return err
			}
			b.row(thousands(c.hosts), thousands(c.readers), cost.join.messages, cost.join.bytes, cost.loss.messages, cost.loss.bytes)
			costs = append(costs, cost)
		}
		growth, each := costs[1].messages()/costs[0].messages(), (costs[3].messages()-costs[0].messages())/float64(size-few)
		b.target("A join and a loss among ten times the hosts", factor(growth)+" the messages", "at most 1.2x", growth <= 1.2)
		// A join changes the group once, and a loss twice: its capacity, then its members.
		b.target("A join and a loss, for each further reader", threeDigits(each)+" messages", "at most 3.3", each <= 3.3)
		return b.assigning(s, size)
	})
}

// churn grows the fleet to a size, and lets a host pass through a new group.
func (b *bench) churn(s *simulation, hosts, readers int) (cost churnCost, err error) {
	name := fmt.Sprint("churn", len(s.hosts), "-", readers)
	var staying []*simulated.Host
	for i := 0; len(staying) < hosts && err == nil; i++ {
		if i == len(s.hosts) {
			_, err = s.join(stayingTTL, nil)
		}
		if s.hosts[i].LeaseTTL() == stayingTTL {
			staying = append(staying, s.hosts[i])
		}
	}
	labels := map[string]string{"group": name}
	if err = errors.Join(err, s.declare(name, groups.Spec{Hosts: []string{staying[0].Name()}, Minimum: 2, Labels: labels})); err != nil {
		return cost, err
	}
	sizes := make([]atomic.Int64, readers)
	for i := range sizes {
		follow(staying[i], name, &sizes[i])
	}
	if _, err = b.awaitSizes(s, sizes, 1); err != nil {
		return cost, err
	}
	passing, err := s.join(passingTTL, labels)
	if err == nil {
		cost.join, err = b.awaitSizes(s, sizes, 2)
	}
	if passing.Die(); err == nil {
		cost.loss, err = b.awaitSizes(s, sizes, 1)
	}
	return cost, err
}

// awaitSizes returns the traffic since it last did, once all readers see a size and
// the store has fallen silent.
func (b *bench) awaitSizes(s *simulation, sizes []atomic.Int64, want int64) (load, error) {
	for i := range sizes {
		for sizes[i].Load() != want {
			if err := errors.Join(b.pause(time.Millisecond), s.ctx.Err()); err != nil {
				return load{}, err
			}
		}
	}
	for last := int64(-1); last != s.traffic.messages.Load(); {
		last = s.traffic.messages.Load()
		if err := errors.Join(b.pause(500*time.Millisecond), s.ctx.Err()); err != nil {
			return load{}, err
		}
	}
	return load{s.traffic.messages.Swap(0), s.traffic.bytes.Swap(0)}, nil
}

// assigning times groups of 1% to 100%, which makes for some fifty on each host.
func (b *bench) assigning(s *simulation, hosts int) error {
	var declarations, joins times
	for i := range assignedGroups {
		started := time.Now()
		if err := s.declare(fmt.Sprint("share", i+1), groups.Spec{Percentage: i + 1}); err != nil {
			return err
		}
		declarations = append(declarations, time.Since(started))
	}
	for range b.repeats {
		started := time.Now()
		h, err := s.join(stayingTTL, nil)
		err = errors.Join(err, etcd.Until(s.ctx, func(w etcd.Reader) bool {
			m, _ := groups.Read(s.ctx, s.admin, w, fmt.Sprint("share", assignedGroups)) // an error has no members
			return m.Has(h.Name())
		}))
		if err != nil {
			return err
		}
		joins = append(joins, time.Since(started))
	}
	title := fmt.Sprintf("Assigning %d groups on %s hosts", assignedGroups, thousands(hosts))
	b.table(title, "What", "Median", "Slowest", "Runs")
	b.row("declaring one more group", duration(declarations.median()), duration(declarations.quantile(1)), len(declarations))
	b.row("from a host's start to the new members of all", duration(joins.median()), duration(joins.quantile(1)), len(joins))
	b.costsAtMost(title+", the slowest", max(declarations.quantile(1), joins.quantile(1)), 0.1, "a lease", etcd.DefaultLeaseTTL)
	return nil
}

func (s *simulation) declare(name string, spec groups.Spec) error {
	d, err := groups.Declare(s.ctx, s.admin, name, &spec)
	if err != nil {
		return err
	}
	return d.Commit(s.ctx)
}
