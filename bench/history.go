package main

import (
	"fmt"
	"strings"
)

func withHistory(name, size string) tool {
	return tool{name: "tend, " + name, configure: func(s *site) {
		counted.configure(s)
		s.apply, s.watch = append(s.apply, "--history-size", size), append(s.watch, "--history-size", size)
	}}
}

// history measures what keeping one costs a repair, and an agent that idles after many.
func (b *bench) history() {
	size := b.scaled(mainSize)
	sites := []*site{b.site(withHistory("no history", "0"), size), b.site(withHistory("history", "64"), size)}
	b.withAgents(sites, func(agents []*agent) {
		repairs := min(b.compareAgents("History in "+label(size), agents), size)
		// The figures count only if the repairs were in fact kept.
		listed := b.run(b.tend, "history", "--state-dir", agents[1].path("state"), "--overwritten", "--limit", "0")
		if kept := strings.Count(listed, "tend history recover"); kept < repairs {
			check(fmt.Errorf("the history has %d of %d repairs", kept, repairs))
		}
	})
}

// compareAgents sets the second agent against the first, and returns how often each repaired.
func (b *bench) compareAgents(title string, agents []*agent) int {
	const allowed, base = 1.1, "an agent with none"
	samples := b.timeRepairs(agents, 2*b.repeats)
	idle := b.idleUsage(agents)
	b.table(title, "Tool", "Repair, median", "p99", "Idle, resident", "CPU ticks in "+idlePeriod.String())
	for i, a := range agents {
		b.row(a.name, duration(samples[i].median()), duration(samples[i].quantile(p99)), megabytes(idle[i].resident), idle[i].ticks)
	}
	b.costsAtMost(title+", repair, median", samples[1].median(), allowed, base, samples[0].median())
	b.costsAtMost(title+", repair, p99", samples[1].quantile(p99), allowed, base, samples[0].quantile(p99))
	cost := float64(idle[1].resident) / float64(idle[0].resident)
	b.target(title+", idle", fmt.Sprintf("%s the memory, %d ticks", factor(cost), idle[1].ticks),
		fmt.Sprintf("at most %gx %s, 0 ticks", allowed, base), cost <= allowed && idle[1].ticks == 0)
	return len(samples[1])
}
