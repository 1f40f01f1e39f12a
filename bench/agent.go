package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// agent is a tool that is watching its site.
type agent struct {
	*site
	pid    int
	exited chan struct{}
}

// withAgents calls use while an agent watches each site, from a converged start.
// Afterwards every agent must be alive and every tree right.
func (b *bench) withAgents(sites []*site, use func([]*agent) error) error {
	var agents []*agent
	ctx, stop := context.WithCancel(b.ctx)
	defer func() {
		stop()
		for _, a := range agents {
			<-a.exited
		}
	}()
	for _, s := range sites {
		a, err := s.startAgent(ctx)
		if err != nil {
			return err
		}
		agents = append(agents, a)
		if err := a.awaitConvergence(); err != nil {
			return a.failure(err)
		}
	}
	unix.Sync()
	err := use(agents)
	for _, a := range agents {
		if err == nil {
			err = a.failure(a.check())
		}
	}
	return err
}

func (s *site) startAgent(ctx context.Context) (*agent, error) {
	if err := s.converge(); err != nil {
		return nil, err
	}
	command, err := s.start(ctx, s.watch)
	if err != nil {
		return nil, err
	}
	s.isConverged = false // until it is verified again
	a := &agent{site: s, pid: command.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // any end but ours is reported by alive
		close(a.exited)
	}()
	return a, nil
}

func (a *agent) awaitConvergence() error {
	deadline := time.Now().Add(runTimeout)
	for !bytes.Contains(a.log(), []byte(`"event":"converged"`)) {
		if err := errors.Join(a.alive(), a.bench.pause(20*time.Millisecond)); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("it did not converge within %s", runTimeout)
		}
	}
	return nil
}

func (a *agent) alive() error {
	select {
	case <-a.exited:
		return errors.New("the agent has exited")
	default:
		return nil
	}
}

func (a *agent) check() (err error) {
	if err = a.alive(); err == nil {
		a.written, err = a.verify()
	}
	a.isConverged = err == nil
	return err
}
