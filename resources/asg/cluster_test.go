package asg

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/etcd/etcdtest"
)

// fleetHost is an agent of the rig's program, with a state and a poller of its own.
type fleetHost struct {
	helpers *helpers
	stop    func()
}

func (r *rig) startHost(name string, store *etcdtest.Server) *fleetHost {
	options := r.options()
	options.HostName, options.Name, options.StateDir, options.Fleet.Store = name, "site", r.TempDir(), store.Config()
	h := &fleetHost{helpers: options.Kinds[0].New().(*group).helpers}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := agent.Run(ctx, options, nil); err != nil {
			r.Error(name, err)
		}
	})
	h.stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(h.stop)
	return h
}

func (h *fleetHost) polls() bool {
	h.helpers.poller.mu.Lock()
	defer h.helpers.poller.mu.Unlock()
	return len(h.helpers.poller.polls) > 0
}

func TestOneHostOfAFleetPollsAndAllHaveTheOutputs(t *testing.T) {
	r, store := parallelRig(t), etcdtest.Embedded(t)
	r.declare("min_size = 1; max_size = 3", version("1"))
	r.write("file.hcl", body(`resource "file" "list" {; path = host.name; content = join(" ", asg.web.instances[*].address); }`))
	holds := func(host, want string) {
		r.eventually(host+" has "+want, func() bool {
			content, _ := os.ReadFile(filepath.Join(r.dir, host)) // it may not be there yet
			return string(content) == want
		})
	}
	first := r.startHost("a", store)
	holds("a", "192.0.2.1")
	second := r.startHost("b", store)
	holds("b", "192.0.2.1")
	r.aws.Do(func() { r.web().DesiredCapacity = 2 })
	holds("b", "192.0.2.1 192.0.2.2")
	r.equal("who polls", []bool{first.polls(), second.polls()}, "[true false]")

	first.stop()
	r.aws.Do(func() { r.web().DesiredCapacity = 3 })
	holds("b", "192.0.2.1 192.0.2.2 192.0.2.3")
	r.equal("writes", strings.Join(r.writes(), " "), "autoscaling:CreateAutoScalingGroup")
}
