package groups

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/groups/internal/assign"
)

// step is the way from what the store has to what it should have.
type step struct {
	before, after state
	last          int64 // the revision of the round that it follows
	basis         int64
}

// newStep assigns all groups, with some specs replaced, or removed by nil.
func newStep(groups, hosts etcd.Snapshot, edits map[string]*Spec) (step, error) {
	before, err := decodeState(groups)
	if err != nil {
		return step{}, err
	}
	return step{before, before.next(etcd.Members(hosts), edits, time.Now()), groups.Get(etcd.GroupsRoundKey).Revision(), hosts.Revision}, nil
}

func (s state) next(hosts []etcd.Member, edits map[string]*Spec, now time.Time) state {
	current := s.liveness.update(hosts, now)
	specs, volunteers := s.specs(edits), volunteersOf(hosts, current)
	for name := range volunteers {
		if _, declared := specs[name]; !declared {
			specs[name] = nil // it exists all the same
		}
	}
	if len(specs) == 0 {
		return state{} // with nothing to protect, losses are not worth a freeze
	}
	names, frozen := slices.Sorted(maps.Keys(specs)), current.awaited() != nil
	wanted, pool, capacity := make([]assign.Group, len(names)), make([]assign.Host, len(hosts)), map[string]int{}
	for i, name := range names {
		wanted[i] = specs[name].rules(volunteers[name])
		wanted[i].Members, wanted[i].Frozen = s.groups[name].Members, frozen && specs[name].Equal(s.groups[name].Spec)
	}
	for i, host := range hosts {
		pool[i] = assign.Host{Name: host.Name, Labels: host.Facts.Labels, Presence: current.presence(host.Name), Exempt: host.Cordoned || host.NoPolicy}
		if host.Live && !host.Cordoned {
			capacity[host.Name] = max(0, host.Capacity)
		}
	}
	next := state{map[string]Group{}, current}
	for i, result := range assign.Assign(pool, wanted) {
		g := Group{
			specs[names[i]], Membership{Exists: true, Members: append([]string{}, result.Members...)},
			Status{Shortfall: result.Shortfall, Unregistered: result.Unregistered, Frozen: frozen},
		}
		for _, member := range g.Members {
			g.Capacity += capacity[member]
		}
		if wanted[i].Isolated {
			_, exists := specs[g.Spec.Controller]
			g.Orphaned = !exists
		}
		next.groups[names[i]] = g
	}
	return next
}

func (s state) specs(edits map[string]*Spec) map[string]*Spec {
	specs := map[string]*Spec{}
	for name, g := range s.groups {
		specs[name] = g.Spec
	}
	maps.Copy(specs, edits)
	maps.DeleteFunc(specs, func(_ string, spec *Spec) bool { return spec == nil })
	return specs
}

// volunteersOf returns, for each group that a host has asked for, those that are not lost.
func volunteersOf(hosts []etcd.Member, r liveness) map[string][]string {
	volunteers := map[string][]string{}
	for _, host := range hosts {
		for _, name := range host.Groups {
			if etcd.CheckName("group", name) != nil {
				continue
			}
			others := volunteers[name]
			if r.presence(host.Name) != assign.Lost {
				others = append(others, host.Name)
			}
			volunteers[name] = others
		}
	}
	return volunteers
}

func (s *Spec) rules(volunteers []string) assign.Group {
	switch {
	case s == nil:
		return assign.Group{Listed: volunteers}
	case s.Controller != "":
		return assign.Group{Listed: s.Hosts, Isolated: true}
	}
	return assign.Group{Listed: slices.Concat(s.Hosts, volunteers), Minimum: s.Minimum, Percentage: s.Percentage, Labels: s.Labels, Rebalance: s.Rebalance}
}

// commit writes the records that differ. It fails with [etcd.ErrConflict] if
// another has assigned the groups meanwhile.
func (s step) commit(ctx context.Context, store *etcd.Store) error {
	before, after := s.before.records(), s.after.records()
	var writes []etcd.Write
	for key, record := range after {
		if !reflect.DeepEqual(before[key], record) {
			writes = append(writes, etcd.Put(key, record))
		}
	}
	for key := range before {
		if after[key] == nil {
			writes = append(writes, etcd.Delete(key))
		}
	}
	if writes == nil {
		return nil
	}
	_, err := store.Commit(ctx, []etcd.Condition{etcd.Unchanged(etcd.GroupsRoundKey, s.last)}, append(writes, etcd.Put(etcd.GroupsRoundKey, round{s.basis}))...)
	return err
}

func (s state) records() map[string]any {
	records := make(map[string]any, 3*len(s.groups)+len(s.liveness))
	for name, g := range s.groups {
		if g.Spec != nil {
			records[keyOf(name, specLeaf)] = g.Spec
		}
		records[keyOf(name, membersLeaf)], records[keyOf(name, statusLeaf)] = g.Membership, g.Status
	}
	for host, a := range s.liveness {
		records[etcd.GroupHostsPrefix+host] = a
	}
	return records
}
