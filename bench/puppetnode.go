package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/puppetstub"
)

const (
	puppetNodes = 200
	// The run rests, as a real one does, and its last act is to note the time.
	puppetNodeProgram = `
resource "puppet_node" "it" {
  hosts    = ["%s"]
  manifest = "sleep 0.2; date +%%s%%N >ended # %d"
}`
	puppetRun = 200 * time.Millisecond
)

// puppetFleet is real agents, each with a stand-in for Puppet in a directory of its name.
type puppetFleet struct {
	*bench
	url, root string
	store     *etcd.Store
	rounds    int
}

func (b *bench) puppetNode() error {
	return b.withPlainEtcd(func(url, _ string) (err error) {
		f := &puppetFleet{bench: b, url: url, store: etcd.Open(etcd.Config{Endpoints: []string{url}})}
		defer func() { _ = f.store.Close() }()
		if f.root, err = os.MkdirTemp(b.work, "puppet-node-"); err != nil {
			return err
		}
		var hosts []string
		var commands [][]string
		for n := range b.scaled(puppetNodes) {
			host := fmt.Sprint("node", n)
			dir := filepath.Join(f.root, host)
			if _, err := puppetstub.Install(dir); err != nil {
				return err
			}
			hosts, commands = append(hosts, host), append(commands, []string{
				"env", "PATH=" + dir + ":" + os.Getenv("PATH"),
				b.tend, "agent", "--accept-puppet-runs", "--etcd", url, "--host-name", host, "--state-dir", dir + "/state",
			})
		}
		return b.withProcesses(commands, func() error { return f.measure(hosts) })
	})
}

func (f *puppetFleet) measure(hosts []string) error {
	ctx, cancel := context.WithTimeout(f.ctx, runTimeout)
	defer cancel()
	if err := etcd.Until(ctx, func(w etcd.Reader) bool {
		snapshot, _ := f.store.Read(ctx, w, etcd.HostsSpace) // it is empty meanwhile
		return len(etcd.Members(snapshot)) == len(hosts)
	}); err != nil {
		return fmt.Errorf("the agents did not all join: %w", err)
	}
	f.table("Puppet runs of "+duration(puppetRun)+" each, 50 at a time", "Nodes", "All", "From the last run to the verdict", "One etcd write", "Round trips")
	totals := map[int]time.Duration{}
	sizes := slices.Compact([]int{1, max(len(hosts)/4, 1), len(hosts)})
	for _, size := range sizes {
		var total, latency, trips times
		for range f.repeats {
			all, verdict, err := f.round(hosts[:size])
			more, unmeasured := f.roundTrips()
			if err := errors.Join(err, unmeasured); err != nil {
				return err
			}
			total, latency, trips = append(total, all), append(latency, verdict), append(trips, more...)
		}
		totals[size] = total.median()
		f.row(size, duration(total.median()), duration(latency.median()), duration(trips.median()), threeDigits(ratio(latency.median(), trips.median())))
		if size == 1 || size == len(hosts) {
			f.costsAtMost(fmt.Sprintf("Puppet's verdict on %d after the last run", size), latency.median(), 10, "an etcd write", trips.median())
		}
	}
	quarter := max(len(hosts)/4, 1)
	f.costsAtMost(fmt.Sprintf("Puppet on %d nodes", len(hosts)), totals[len(hosts)], 5, fmt.Sprintf("%d nodes", quarter), totals[quarter])
	return nil
}

// roundTrips times durable writes, at a pace that lets the store rest between them.
func (f *puppetFleet) roundTrips() (samples times, err error) {
	for n := 0; n < 10 && err == nil; n++ {
		err = f.pause(20 * time.Millisecond)
		started := time.Now()
		_, failed := f.store.Commit(f.ctx, nil, etcd.Put("trip", n))
		samples, err = append(samples, time.Since(started)), errors.Join(err, failed)
	}
	return samples, err
}

// round applies a new manifest, and checks that every host has run it.
func (f *puppetFleet) round(hosts []string) (total, latency time.Duration, err error) {
	f.rounds++
	if err := os.WriteFile(f.root+"/main.hcl", fmt.Appendf(nil, puppetNodeProgram, strings.Join(hosts, `", "`), f.rounds), 0o644); err != nil {
		return 0, 0, err
	}
	started := time.Now()
	verdict, err := f.apply()
	if err != nil {
		return 0, 0, err
	}
	var last int64
	for _, host := range hosts {
		text, _ := os.ReadFile(filepath.Join(f.root, host, "ended")) // then it is no time
		ended, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if last = max(last, ended); ended < started.UnixNano() {
			return 0, 0, fmt.Errorf("%s has not run", host)
		}
	}
	return verdict.Sub(started), verdict.Sub(time.Unix(0, last)), nil
}

// apply returns when it read the verdict.
func (f *puppetFleet) apply() (verdict time.Time, err error) {
	command := exec.CommandContext(f.ctx, f.tend, "apply", "--json", f.root, "--name", "bench", "--etcd", f.url, "--state-dir", f.root+"/state")
	events, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return verdict, err
	}
	var last string
	for lines := bufio.NewScanner(events); lines.Scan(); {
		if line := lines.Text(); strings.Contains(line, `"event":"changed"`) {
			verdict = time.Now()
		} else if strings.Contains(line, `"event":"failed"`) {
			last = line
		}
	}
	if err := command.Wait(); err != nil || verdict.IsZero() {
		return verdict, errors.Join(fmt.Errorf("there was no verdict of success: %s", last), err)
	}
	return verdict, nil
}
