package main

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// agent is a tool that is watching its site.
type agent struct {
	*site
	pid    int
	exited <-chan struct{}
}

// withAgents calls use while an agent watches each site, from a converged start.
// Afterwards every agent must be alive and every tree right.
func (b *bench) withAgents(sites []*site, use func([]*agent)) {
	b.scope(func() {
		var agents []*agent
		for _, s := range sites {
			agents = append(agents, s.startAgent())
		}
		unix.Sync()
		use(agents)
		for _, a := range agents {
			a.checkAlive()
			a.checkTree()
		}
	})
}

// startAgent returns once it has converged.
func (s *site) startAgent() *agent {
	s.converge()
	s.isConverged = false // until it is verified again
	a := &agent{site: s}
	a.pid, a.exited = s.bench.start(func(ctx context.Context) *exec.Cmd { return s.command(ctx, s.watch) })
	s.check(s.bench.await(20*time.Millisecond, runTimeout, func() error {
		a.checkAlive()
		if !bytes.Contains(a.log(), []byte(`"event":"converged"`)) {
			return errors.New("it has not converged")
		}
		return nil
	}))
	return a
}

func (a *agent) checkAlive() {
	select {
	case <-a.exited:
		a.check(errors.New("the agent has exited"))
	default:
	}
}
