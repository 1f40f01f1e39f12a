package member

import (
	"cmp"
	"context"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/agent/session"
	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
)

// Joiner returns what gives a session its cluster. The session fills the options in,
// but for a name that they have already.
func (m *Member) Joiner(options cluster.Options) session.Join {
	return func(dir state.Program, name string, from journal.Journal, broken func() bool) (session.Cluster, error) {
		options.Host, options.ID, options.Program = m.Host, dir.ID(), string(dir)
		options.Name, options.Journal, options.Broken = cmp.Or(options.Name, name), from, broken
		joined, err := cluster.New(options)
		return program{joined, m}, err
	}
}

// program implements [session.Cluster].
type program struct {
	*cluster.Cluster
	member *Member
}

func (p program) CatchUp(ctx context.Context) error { return p.member.responder.CatchUp(ctx) }

func (p program) Doubt() error { return p.member.Doubt() }

// Converged keeps the host's readiness, which for deployments their supervisor sums up. A host
// that only waits, as for its turn in a roll, stays as it was.
func (p program) Converged(summary event.Summary) {
	if p.Part == cluster.Whole && (summary.Failed > 0 || summary.Blocked == 0) {
		p.member.SetReady(summary.Failed == 0)
	}
}
