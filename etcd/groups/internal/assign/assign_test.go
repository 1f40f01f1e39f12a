package assign

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func liveHosts(n int) []Host {
	hosts := make([]Host, n)
	for h := range hosts {
		hosts[h].Name = fmt.Sprint("h", h)
	}
	return hosts
}

// settle gives the groups their new members, and counts those that came or went.
func settle(hosts []Host, groups []Group) (moves int) {
	for i, result := range Assign(hosts, groups) {
		moves += distance(groups[i].Members, result.Members)
		groups[i].Members = result.Members
	}
	return moves
}

func distance(a, b []string) int {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return 2*len(slices.Compact(both)) - len(a) - len(b)
}

func describe(results []Result) string {
	var parts []string
	for _, r := range results {
		parts = append(parts, strings.Join(r.Members, ",")+strings.Repeat("?", r.Shortfall)+strings.Join(append([]string{""}, r.Unregistered...), "!"))
	}
	return strings.Join(parts, " ")
}

func TestRules(t *testing.T) {
	quarters, names := slices.Repeat([]Group{{Percentage: 25}}, 4), strings.Fields
	ssd := map[string]string{"disk": "ssd"}
	for name, c := range map[string]struct {
		hosts  []Host
		groups []Group
		want   string
	}{
		"quarters of one":                 {liveHosts(1), quarters, "h0 h0 h0 h0"},
		"quarters of two":                 {liveHosts(2), quarters, "h0 h1 h0 h1"},
		"quarters of three":               {liveHosts(3), quarters, "h0 h1 h2 h0"},
		"quarters of four":                {liveHosts(4), quarters, "h0 h1 h2 h3"},
		"one of two is unmanaged":         {[]Host{{Name: "a", Exempt: true}, {Name: "b"}}, []Group{{Percentage: 100, Minimum: 2}}, "b?"},
		"no hosts":                        {nil, []Group{{Minimum: 2}, {Percentage: 50}}, "?? "},
		"a share is rounded up":           {liveHosts(3), []Group{{Percentage: 34}}, "h0,h1"},
		"listed hosts count":              {liveHosts(4), []Group{{Listed: names("h3 h3"), Minimum: 2}}, "h0,h3"},
		"listed hosts are load":           {liveHosts(2), []Group{{Minimum: 1}, {Listed: names("h0")}}, "h1 h0"},
		"a listed host never registered":  {liveHosts(2), []Group{{Listed: names("h1 x")}}, "h1!x"},
		"listed, exempt and lost":         {[]Host{{Name: "a", Exempt: true, Presence: Lost}, {Name: "b"}}, []Group{{Listed: names("a"), Minimum: 1}}, "a"},
		"a lost host pushes none out":     {[]Host{{Name: "a", Presence: Lost}, {Name: "b"}, {Name: "c"}}, []Group{{Listed: names("a"), Percentage: 100}}, "a,b,c"},
		"labels, and room made for them":  {[]Host{{Name: "a", Labels: ssd}, {Name: "b"}}, []Group{{Minimum: 1}, {Percentage: 100, Labels: ssd}}, "b a"},
		"isolation":                       {liveHosts(3), []Group{{Isolated: true, Listed: names("h0"), Minimum: 3}, {Percentage: 100}}, "h0 h1,h2"},
		"an away host stays, and no more": {[]Host{{Name: "a", Presence: Away}, {Name: "b"}}, []Group{{Minimum: 1, Members: names("a")}, {Minimum: 2}}, "a b?"},
		"another group unseats nobody":    {liveHosts(2), []Group{{Minimum: 1, Members: names("h1")}, {Listed: names("h1")}}, "h1 h1"},
		"unless it rebalances":            {liveHosts(2), []Group{{Minimum: 1, Members: names("h1"), Rebalance: true}, {Listed: names("h1")}}, "h0 h1"},
		"frozen":                          {liveHosts(3), []Group{{Frozen: true, Percentage: 100, Members: names("h1 forgotten")}}, "h1??"},
	} {
		if got := describe(Assign(c.hosts, c.groups)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALeavingHostMovesOnlyItsOwnGroup(t *testing.T) {
	for leaver, want := range []int{2, 2, 2, 2, 0} {
		hosts, groups := liveHosts(5), slices.Repeat([]Group{{Minimum: 1}}, 4)
		settle(hosts, groups)
		hosts[leaver].Presence = Lost
		if moves := settle(hosts, groups); moves != want {
			t.Errorf("h%d left, and %d members came or went", leaver, moves)
		}
	}
}

func TestANinthHostMakesFourMoves(t *testing.T) {
	groups := slices.Repeat([]Group{{Percentage: 25}}, 4)
	settle(liveHosts(8), groups)
	if moves := settle(liveHosts(9), groups); moves != 4 {
		t.Errorf("got %d", moves)
	}
}

// BenchmarkAssign has 100 groups on 1,000 hosts, whose labels overlap.
func BenchmarkAssign(b *testing.B) {
	hosts := liveHosts(1000)
	for h := range hosts {
		hosts[h].Labels = map[string]string{"rack": fmt.Sprint(h % 7), "disk": fmt.Sprint(h % 3)}
	}
	for name, group := range map[string]func(int) Group{
		"shares":   func(i int) Group { return Group{Percentage: 1 + i} },
		"minimums": func(i int) Group { return Group{Minimum: 5 * i} },
		"labels": func(i int) Group {
			return Group{Minimum: i, Percentage: i / 2, Labels: []map[string]string{nil, {"rack": fmt.Sprint(i % 7)}, {"disk": fmt.Sprint(i % 2)}}[i%3]}
		},
	} {
		for _, before := range []int{0, 500, 999, 1000} {
			groups := make([]Group, 100)
			for i := range groups {
				groups[i] = group(i)
			}
			settle(hosts[:before], groups)
			b.Run(fmt.Sprint(name, "/from", before), func(b *testing.B) {
				for b.Loop() {
					Assign(hosts, groups)
				}
			})
		}
	}
}
