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
)

func (b *bench) drift() error {
	size := b.scaled(mainSize)
	sites := []*site{b.site(floor, size), b.site(counted, size), b.site(notified, size)}
	samples := make([]times, len(sites))
	err := b.withAgents(sites, func(agents []*agent) error {
		return withObserver(func(o observer) (err error) {
			for turn := 0; turn < b.repeats*len(agents) && err == nil; turn++ {
				i := turn % len(agents)
				samples[i], err = b.driftTurn(o, agents[i], samples[i])
			}
			return err
		})
	})
	if err == nil {
		b.printDrift("Drift repair in "+label(size), sites, samples)
	}
	return err
}

// driftTurn appends the times of some repairs to samples.
func (b *bench) driftTurn(o observer, a *agent, samples times) (times, error) {
	for range min(driftsPerTurn, a.size()) {
		i := len(samples) * driftStride % a.size()
		elapsed, err := o.timeReaction(a.tree, i, func() error { return corrupt(a.file(i)) })
		if err = errors.Join(err, b.pause(driftPause)); err != nil {
			return nil, a.failure(err)
		}
		samples = append(samples, elapsed)
	}
	return samples, b.pause(turnPause)
}

// corrupt keeps the size, so only a tool that reads the content can notice.
func corrupt(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString("#")
	return errors.Join(err, file.Close())
}

func (b *bench) printDrift(title string, sites []*site, samples []times) {
	const p99 = 0.99
	base, plain, refreshing := samples[0], samples[1], samples[2]
	b.table(title, "Tool", "Median", "p99", "Repairs")
	for i, s := range sites {
		b.row(s.name, duration(samples[i].median()), duration(samples[i].quantile(p99)), len(samples[i]))
	}
	b.costsAtMost(title+", median", plain.median(), 1.5, "the floor", base.median())
	b.costsAtMost(title+", p99", plain.quantile(p99), 3, "the floor", base.quantile(p99))
	b.costsAtMost(title+" with a refresh owed, median", refreshing.median(), 2, "the floor", base.median())
}
