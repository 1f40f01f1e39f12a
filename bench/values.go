package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tend/tend/etcd"
)

const (
	valueAgents = 50
	// valuesPerTurn times -repeats is the number of samples of each fleet.
	valuesPerTurn = 5
	// valuePause lets the reports that follow a change pass before the next.
	valuePause = 400 * time.Millisecond

	valueProgram = `
data "kv" "it" { key = "value" }
resource "file" "it" {
  path    = "${host.name}/out/value"
  content = coalesce(data.kv.it.value, "none")
}`
)

// valueFleet is a set of processes that each keep a host's file equal to one value.
type valueFleet struct {
	name string
	// command returns that of a host whose directory lies beside the program.
	command func(host) []string
	put     func(value string)
}

func (b *bench) values() {
	plain := b.startEtcd()
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{plain.url}, Logger: zap.NewNop()}))
	defer func() { _ = client.Close() }()
	bare := valueFleet{
		name:    "bare etcd",
		command: func(h host) []string { return []string{plain.program, "follow", plain.url, "bare", h.valueFile()} },
		put:     func(value string) { must(client.Put(b.ctx, "bare", value)) },
	}
	b.raceValues(3, bare, b.tendFleet("tend", plain.store, "--etcd", plain.url))
}

// serverValues sets tend on its own server against tend on an etcd with no TLS or roles.
func (b *bench) serverValues() {
	plain := b.startEtcd()
	secure, token := b.startServer()
	b.raceValues(1.5, b.tendFleet("tend on plain etcd", plain.store, "--etcd", plain.url), b.tendFleet("tend on tend server", secure, "--join", token))
}

func (b *bench) tendFleet(name string, store *etcd.Store, flag, way string) valueFleet {
	return valueFleet{
		name:    name,
		command: func(h host) []string { return h.command(b.tend, "run", filepath.Dir(h.dir), flag, way) },
		put:     func(value string) { must(store.SetValue(b.ctx, "value", &value)) },
	}
}

// raceValues times two fleets in turns, and holds the second to a multiple of the first.
func (b *bench) raceValues(limit float64, base, measured valueFleet) {
	fleets, size := []valueFleet{base, measured}, b.scaled(valueAgents)
	hosts, samples := make([][]host, len(fleets)), make([]times, len(fleets))
	for i, fleet := range fleets {
		root := b.tempDir("values-")
		writeFile(filepath.Join(root, "main.hcl"), valueProgram)
		hosts[i] = newHosts(root, size)
		for _, h := range hosts[i] {
			b.spawn(fleet.command(h)...)
		}
	}
	for n := range (b.repeats + 1) * len(fleets) * valuesPerTurn {
		turn := n / valuesPerTurn
		i := turn % len(fleets)
		elapsed := timeValue(hosts[i], fleets[i].put, strconv.Itoa(n))
		if turn >= len(fleets) { // the first turn of each waits for it to start
			samples[i] = append(samples[i], elapsed)
		}
		b.pause(valuePause)
	}

	title := fmt.Sprintf("A value reaches a file on %d hosts", size)
	b.table(title, "Fleet", "Median", "Slowest", "Values")
	for i, fleet := range fleets {
		b.spread(fleet.name, samples[i], 1)
	}
	b.costsAtMost(title+": "+measured.name, samples[1].median(), limit, base.name, samples[0].median())
}
