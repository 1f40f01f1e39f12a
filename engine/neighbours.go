package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// These are the questions that a resource may ask about the others, in any program of
// the engine. Paths are real ones.

// Holders returns the other resources that have claims on a thing.
func (r *Run) Holders(thing Thing) []Holder {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.holders(thing, r.node)
}

// Wanted returns what the resource itself wants of a part of a thing, if it claims that or did.
func (r *Run) Wanted(thing Thing, part string) (want string, claimed bool) {
	for _, claim := range r.claims.all {
		if claim.Thing == thing && claim.Part == part {
			return claim.Want, true
		}
	}
	return "", false
}

// Claimed reports whether it claims the part.
func (r *Run) Claimed(thing Thing, part string) bool {
	_, claimed := r.Wanted(thing, part)
	return claimed
}

// Path returns where the resource's path was last found to lead.
func (r *Run) Path() string { return r.claims.real }

// Reserved reports whether a thing is tend's own, such as its state.
func (r *Run) Reserved(thing Thing) bool { return slices.Contains(r.program.engine.reserved, thing) }

// Managed reports whether a thing is reserved, or has another holder that is active.
func (r *Run) Managed(thing Thing) bool {
	return r.Reserved(thing) || slices.ContainsFunc(r.Holders(thing), Holder.Active)
}

// HeldBelow reports whether another resource with at least some tenure has a claim on a
// path below a directory. It costs a pass over all of them.
func (r *Run) HeldBelow(dir Thing, least Tenure) bool {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.programs, func(p *Program) bool {
		_, found := p.holderBelow(dir, r.node, least)
		return found
	})
}

func (p *Program) holderBelow(dir Thing, except *node, least Tenure) (Holder, bool) {
	for _, n := range p.live {
		if n != except && dir.holds(Path(n.claims.real)) {
			return Holder{program: p, key: n.key}, true
		}
	}
	for _, d := range p.departures {
		if d != except.departure && !d.done && !d.yielded && d.tenure() <= least && dir.holds(Path(d.claims.real)) {
			return Holder{program: p, key: d.identity()}, true
		}
	}
	return Holder{}, false
}

// Others returns the other resources that own something, for a check that cannot
// go by names alone. It costs a pass over all of them.
func (r *Run) Others() (others []Resource) {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.programs {
		for _, n := range p.live {
			if n != r.node && n.claims.owned > 0 {
				others = append(others, n.vertex.Resource)
			}
		}
	}
	return others
}

// Locate says where the resource's path has been found to lead. Links may have changed
// since the load, so that the claims meet others there. It fails if those disagree, or in
// a plan if another resource would change that place first.
func (r *Run) Locate(real string) error {
	if real == r.claims.real && !r.program.options.DryRun || r.claims.real == "" || r.reverting || r.job.Undo {
		return nil
	}
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := r.awaitPlace(real); err != nil || real == r.claims.real || r.node.retired {
		return err
	}
	if r.program.surroundings().isReserved(Path(real)) {
		return conflict(r.claims.written + " leads into tend's own state, to " + real)
	}
	moved := r.node.claims.leadingTo(real)
	if err := r.judgeAt(moved); err != nil {
		return err
	}
	r.program.relocate(r.node, moved)
	r.claims = moved
	return nil
}

func (r *Run) judgeAt(moved claimSet) (err error) {
	moved.byThing(func(claims []Claim, owned bool) {
		thing := claims[0].Thing
		holders := r.program.engine.declared(thing, r.node)
		own := len(holders)
		holders = append(holders, holding{owner: owned, claims: claims}.of(r.vertex))
		for _, d := range disputes(holders, arbiterAmong(holders)) {
			if max(d.First, d.Second) == own {
				err = r.Disagree(holders[min(d.First, d.Second)], thing, d.About)
			}
		}
	})
	return err
}

func (p *Program) relocate(n *node, moved claimSet) {
	if p.located == nil {
		p.located = map[string]string{}
	}
	p.located[n.vertex.Address+moved.written] = moved.real
	left := n.claims
	p.reclaim(n, moved)
	p.record(n)
	if !p.options.DryRun {
		p.recheckAround(left, time.Now())
	}
}

// errAwaiting ends a dry run whose result depends on a change not yet made.
var errAwaiting = errors.New("unknown until another resource has changed")

// Await returns an error, for the resource to return, if this is a plan and another
// resource would first change a thing that it reads.
func (r *Run) Await(thing Thing) error {
	if r.awaits == "" {
		return nil
	}
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, h := range e.declared(thing, r.node) {
		if h.Owner && h.node.state.Outcome() == sched.WouldChange {
			r.awaits = h.Address
			return errAwaiting
		}
	}
	if planned, ok := r.program.planned[thing]; ok && planned.by != r.node {
		r.awaits = planned.by.vertex.Address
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
