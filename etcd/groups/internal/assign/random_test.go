package assign

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tend/tend/internal/facts"
)

func randomCase(seed uint64, maxHosts, maxGroups int) ([]Host, []Group) {
	r := rand.New(rand.NewPCG(seed, 0))
	hosts, groups := liveHosts(1+r.IntN(maxHosts)), make([]Group, 1+r.IntN(maxGroups))
	labels := func(odds int) map[string]string {
		chosen := map[string]string{}
		for _, key := range []string{"x", "y", "z"} {
			if r.IntN(10) < odds {
				chosen[key] = "yes"
			}
		}
		return chosen
	}
	some := func(odds int) (names []string) {
		for _, host := range hosts {
			if r.IntN(10) < odds {
				names = append(names, host.Name)
			}
		}
		return names
	}
	for h := range hosts {
		hosts[h].Labels, hosts[h].Exempt = labels(7), r.IntN(12) == 0
		hosts[h].Presence = []Presence{Away, Lost, Live}[min(r.IntN(14), 2)]
	}
	for i := range groups {
		groups[i] = Group{Listed: some(1), Minimum: r.IntN(3), Percentage: r.IntN(60), Labels: labels(2), Isolated: r.IntN(15) == 0, Members: some(4), Rebalance: r.IntN(2) == 0}
	}
	return hosts, groups
}

// allowed returns every set of members that the rules let a group have.
func allowed(hosts []Host, groups []Group, g Group) (sets [][]string) {
	var listed, free, seated uint
	pool, lost := 0, 0
	for h, host := range hosts {
		isolated := slices.ContainsFunc(groups, func(g Group) bool { return g.Isolated && slices.Contains(g.Listed, host.Name) })
		if slices.Contains(g.Listed, host.Name) {
			listed |= 1 << h
			if host.Presence == Lost {
				lost++
			}
		}
		if !g.Isolated && !isolated && !host.Exempt && host.Presence != Lost && facts.HasLabels(host.Labels, g.Labels) {
			pool++
			if host.Presence == Live || slices.Contains(g.Members, host.Name) {
				free |= 1 << h
			}
			if slices.Contains(g.Members, host.Name) && !g.Rebalance {
				seated |= 1 << h
			}
		}
	}
	size := max(bits.OnesCount(listed), g.Minimum)
	for 100*(size-lost) < g.Percentage*pool {
		size++
	}
	for set := range uint(1) << len(hosts) {
		swaps := seated&^set != 0 && set&^(seated|listed) != 0
		if !swaps && set&listed == listed && set&^(listed|free) == 0 && bits.OnesCount(set) == min(size, bits.OnesCount(listed|free)) {
			var names []string
			for h, host := range hosts {
				if set>>h&1 == 1 {
					names = append(names, host.Name)
				}
			}
			sets = append(sets, names)
		}
	}
	return sets
}

// score has the loads, the highest first, and then the moves. Less is better.
func score(hosts []Host, groups []Group, members [][]string) []int {
	load, moves := make([]int, len(hosts)), 0
	for i, names := range members {
		moves += distance(groups[i].Members, names)
		for h, host := range hosts {
			if slices.Contains(names, host.Name) {
				load[h]++
			}
		}
	}
	slices.Sort(load)
	slices.Reverse(load)
	return append(load, moves)
}

func TestAgainstBruteForce(t *testing.T) {
	for seed := range uint64(3000) {
		hosts, groups := randomCase(seed, 6, 4)
		var choices [][][]string
		var chosen [][]string
		for i, result := range Assign(hosts, groups) {
			choices, chosen = append(choices, allowed(hosts, groups, groups[i])), append(chosen, result.Members)
			if !slices.ContainsFunc(choices[i], func(set []string) bool { return slices.Equal(set, result.Members) }) {
				t.Fatalf("seed %d: group %d has %v, which is none of %v", seed, i, result.Members, choices[i])
			}
		}
		got := score(hosts, groups, chosen)
		var try func(members [][]string)
		try = func(members [][]string) {
			if len(members) < len(groups) {
				for _, set := range choices[len(members)] {
					try(append(members, set))
				}
			} else if better := score(hosts, groups, members); slices.Compare(better, got) < 0 {
				t.Fatalf("seed %d: %v scores %v, but %v scores %v", seed, chosen, got, members, better)
			}
		}
		try(nil)
	}
}

func TestTheResultIsAFixedPoint(t *testing.T) {
	for seed := range uint64(500) {
		hosts, groups := randomCase(seed, 60, 20)
		first := Assign(hosts, groups)
		for i := range groups {
			groups[i].Members = first[i].Members
		}
		if second := Assign(hosts, groups); fmt.Sprint(first) != fmt.Sprint(second) {
			t.Fatalf("seed %d: first %v, then %v", seed, first, second)
		}
	}
}
