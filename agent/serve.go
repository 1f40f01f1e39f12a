package agent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/embedded"
)

// Serve is an agent with no program of its own: a member of the fleet that runs
// the deployments aimed at it, until the context ends.
func Serve(ctx context.Context, o Options) (err error) {
	if o.StateDir == "" {
		return errNoStateDir
	}
	lock, err := embedded.Lock(filepath.Join(o.StateDir, agentDir))
	if err != nil {
		return fmt.Errorf("an agent cannot have the state directory %s: %w", o.StateDir, err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	commands, err := o.openRegister(ctx, o.scratch(registerName))
	if errors.Is(err, errInterrupted) {
		return nil
	} else if err != nil {
		return err
	}
	defer commands.Close()
	o = o.join(purpose{watch: true})
	m := o.member
	defer func() { err = errors.Join(err, m.close()) }()
	if err := etcd.CheckName("host", m.Name()); err != nil {
		return err
	}
	m.serve(o)

	ctx, stop := context.WithCancel(ctx)
	failures := make(chan error, 1)
	fail := func(err error) {
		select {
		case failures <- err:
		default:
		}
	}
	m.duties.Go(func() { m.announce(ctx, o) })
	var crews sync.WaitGroup
	crews.Go(func() { o.serveDeployments(ctx, fail) })
	crews.Go(func() { o.coordinate(ctx, fail) })
	select {
	case <-ctx.Done():
	case err = <-m.Refused():
	case err = <-failures:
	}
	stop()
	crews.Wait()
	return err
}

// announce tells when the host has first registered.
func (m *member) announce(ctx context.Context, o Options) {
	if etcd.Until(ctx, func(reader etcd.Reader) bool { return m.Admitted(ctx, reader) == nil }) != nil {
		return
	}
	o.Emit(event.Event{Time: time.Now(), Type: event.Joined, Message: fmt.Sprintf("Joined %s as %s.", m.Store, m.Name())})
}
