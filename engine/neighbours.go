package engine

import (
	"errors"
	"slices"

	"github.com/tend/tend/engine/internal/sched"
)

// These are the questions that a resource may ask about the others.

// Managed reports whether another resource owns a thing, or did and may yet
// return: its block is not fully known, or has only just left the program. It
// is also true of what is reserved, or was removed with on_remove = "keep".
func (r *Run) Managed(claim Thing) bool {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if owner := e.owners[claim]; owner != nil {
		return owner != r.node
	}
	key := journalKey(claim.key())
	spares := func(p *Program) bool { return p.departures[key].isSpared() }
	return slices.Contains(e.reserved, claim) || key != r.key && slices.ContainsFunc(e.programs, spares)
}

// Others returns the other resources that own something, for a check that cannot
// go by names alone. It costs a pass over all of them.
func (r *Run) Others() []Resource {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	others := make([]Resource, 0, len(e.owners))
	for _, owner := range e.owners {
		if owner != r.node {
			others = append(others, owner.vertex.Resource)
		}
	}
	return others
}

// HoldsSecret reports whether a thing's owner has a sensitive argument, so that a
// copy of it is a secret too.
func (r *Run) HoldsSecret(claim Thing) bool {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	owner := e.owners[claim]
	return owner != nil && owner.vertex.Sensitive != nil
}

// errAwaiting ends a dry run whose result depends on a change not yet made.
var errAwaiting = errors.New("unknown until another resource has changed")

// Await returns an error, for the resource to return, if this is a plan and the
// owner of a thing that it reads would change first.
func (r *Run) Await(claim Thing) error {
	if r.awaits == "" {
		return nil
	}
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if owner := e.owners[claim]; owner != nil && owner != r.node && owner.state.Outcome() == sched.WouldChange {
		r.awaits = owner.vertex.Address
		return errAwaiting
	}
	return nil
}

// AwaitAncestors is like [Run.Await] for a check that may read anything.
func (r *Run) AwaitAncestors() error {
	if r.awaits == "" {
		return nil
	}
	return errAwaiting
}
