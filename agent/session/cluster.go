package session

import (
	"context"

	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
)

// Cluster is a program's part in a fleet.
type Cluster interface {
	engine.Cluster
	// CatchUp stores the holds that the fleet has placed since this host last heard of it.
	CatchUp(context.Context) error
	// Load calls load, which gives the program a graph. The digest of its text may be nil.
	Load(program *engine.Program, digest func() string, load func() error) error
	// Converged is told whenever the work has run out.
	Converged(event.Summary)
	// Doubt says why the host takes nothing from the store, if that is so.
	Doubt() error
	// Close comes after the program has been closed.
	Close()
}

// Join returns the cluster of a program. Its function broken reports whether it has errors.
type Join func(dir state.Program, name string, from journal.Journal, broken func() bool) (Cluster, error)

// Alone is the cluster of a session that has none, and does nothing. The engine is not given it.
type Alone struct{ engine.Cluster }

// Changed implements [Cluster].
func (Alone) Changed() {}

// CatchUp implements [Cluster].
func (Alone) CatchUp(context.Context) error { return nil }

// Converged implements [Cluster].
func (Alone) Converged(event.Summary) {}

// Doubt implements [Cluster].
func (Alone) Doubt() error { return nil }

// Close implements [Cluster].
func (Alone) Close() {}

// Load implements [Cluster].
func (Alone) Load(_ *engine.Program, _ func() string, load func() error) error { return load() }
