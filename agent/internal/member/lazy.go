package member

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/agent/session"
	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/etcd"
)

// Lazy is the member of a single run with no store named. It is made only if the program
// turns out to need one: for a kind, a slot or a coordinator.
type Lazy struct {
	Config  Config
	Cluster cluster.Options

	mu     sync.Mutex
	member *Member
	// join is set once the session is open, and program once that has a graph.
	join    func(*Member) (session.Cluster, error)
	program *engine.Program
	err     error
	// joined is read under the engine's lock.
	joined atomic.Pointer[session.Cluster]
}

// Kinds returns kinds that make the member when a resource of theirs is first made.
func (l *Lazy) Kinds(kindsOf func(*etcd.Host) []*resource.Kind) []*resource.Kind {
	withHost := sync.OnceValue(func() []*resource.Kind {
		_, _ = l.need() // Load returns the error
		return kindsOf(l.member.Host)
	})
	kinds := kindsOf(nil)
	for i, kind := range kinds {
		kind.New = func() resource.Resource { return withHost()[i].New() }
	}
	return kinds
}

// need makes the member, and returns the cluster if the session is open.
func (l *Lazy) need() (session.Cluster, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.member == nil {
		l.member = New(l.Config)
		l.connect()
	}
	return l.cluster(), l.err
}

// connect needs the lock. It tells the cluster what it has missed.
func (l *Lazy) connect() {
	if l.member == nil || l.join == nil || l.err != nil {
		return
	}
	if l.joined.Load() == nil {
		joined, err := l.join(l.member)
		if err != nil {
			l.err = err
			return
		}
		l.joined.Store(&joined)
	}
	if l.program != nil {
		l.err = l.cluster().Load(l.program, nil, func() error { return nil })
	}
}

func (l *Lazy) cluster() session.Cluster {
	if joined := l.joined.Load(); joined != nil {
		return *joined
	}
	return session.Alone{}
}

// Join is a [session.Join].
func (l *Lazy) Join(dir state.Program, name string, from journal.Journal, broken func() bool) (session.Cluster, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.join = func(m *Member) (session.Cluster, error) { return m.Joiner(l.Cluster)(dir, name, from, broken) }
	l.connect()
	return lazyCluster{l}, l.err
}

// Close closes the member, if there is one.
func (l *Lazy) Close() error {
	if l.member == nil {
		return nil
	}
	return l.member.Close()
}

// lazyCluster implements [session.Cluster].
type lazyCluster struct{ *Lazy }

func (l lazyCluster) Changed()                          { l.cluster().Changed() }
func (l lazyCluster) CatchUp(ctx context.Context) error { return l.cluster().CatchUp(ctx) }
func (l lazyCluster) Converged(summary event.Summary)   { l.cluster().Converged(summary) }
func (l lazyCluster) Doubt() error                      { return l.cluster().Doubt() }
func (l lazyCluster) Close()                            { l.cluster().Close() }

func (l lazyCluster) Load(program *engine.Program, _ func() string, load func() error) error {
	if err := load(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.program = program
	l.connect()
	return l.err
}

func (l lazyCluster) TakeSlots(ctx context.Context, run resource.Run, semaphores []spec.Semaphore) error {
	joined, err := l.need()
	if err != nil {
		return err
	}
	return joined.TakeSlots(ctx, run, semaphores)
}

func (l lazyCluster) Leadership(ctx context.Context, run resource.Run, placement spec.Placement) (engine.Leadership, error) {
	joined, err := l.need()
	if err != nil {
		return engine.Leadership{}, err
	}
	return joined.Leadership(ctx, run, placement)
}
