package engine

import (
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/wait"
)

// A scheduler keeps apart the jobs of one program that have one identity. This does it across
// programs, or each would change a user or a service from what it saw before the other's change.
// Paths have locks of their own.

// exclusively runs work once no job of another program is at the same thing.
func (r *run) exclusively(work func() error) error {
	e, thing := r.program.engine, r.claims.Identity
	if r.dry || thing == (resource.Thing{}) || r.claims.Real != "" {
		return work()
	}
	done := make(chan struct{})
	for {
		other, taken := e.occupied.LoadOrStore(thing, done)
		if !taken {
			break
		}
		var err error
		r.Idle(func() { err = wait.For(r.ctx, other.(chan struct{})) })
		if err != nil {
			return err
		}
	}
	defer close(done)
	defer e.occupied.Delete(thing)
	return work()
}
