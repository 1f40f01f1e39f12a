package main

import (
	"errors"
	"os"
	"time"
)

const (
	// driftsPerTurn times -repeats is the number of samples of each agent.
	driftsPerTurn = 100
	// driftStride is a prime, so each drift hits a new file, far from the last.
	driftStride = 7919
	// The pauses let a repair's last sync, and a turn's background writes, finish.
	driftPause = 5 * time.Millisecond
	turnPause  = 250 * time.Millisecond

	p99 = 0.99
)

func (b *bench) drift() {
	size := b.scaled(mainSize)
	sites := []*site{b.site(floor, size), b.site(counted, size), b.site(notified, size)}
	var samples []times
	b.withAgents(sites, func(agents []*agent) { samples = b.timeRepairs(agents, b.repeats) })

	title := "Drift repair in " + label(size)
	b.table(title, "Tool", "Median", "p99", "Repairs")
	for i, s := range sites {
		b.spread(s.name, samples[i], p99)
	}
	base, plain, refreshing := samples[0], samples[1], samples[2]
	b.costsAtMost(title+", median", plain.median(), 1.5, "the floor", base.median())
	b.costsAtMost(title+", p99", plain.quantile(p99), 3, "the floor", base.quantile(p99))
	b.costsAtMost(title+" with a refresh owed, median", refreshing.median(), 2, "the floor", base.median())
}

// timeRepairs gives each agent some turns, and returns the samples of each.
func (b *bench) timeRepairs(agents []*agent, turns int) []times {
	o := newObserver()
	defer o.close()
	samples := make([]times, len(agents))
	for range turns {
		for n, a := range agents {
			for range min(driftsPerTurn, a.size()) {
				i := len(samples[n]) * driftStride % a.size()
				samples[n] = append(samples[n], o.timeReaction(a.site, i, func() error { return corrupt(a.file(i)) }))
				b.pause(driftPause)
			}
			b.pause(turnPause)
		}
	}
	return samples
}

// corrupt keeps the size, so only a tool that reads the content can notice.
func corrupt(path string) error {
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	_, err := file.WriteString("#")
	return errors.Join(err, file.Close())
}
