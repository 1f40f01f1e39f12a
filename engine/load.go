package engine

import (
	"slices"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// Load swaps in a new graph. Resources that did not change keep their watches
// and are not checked again, unless they had failed. On an error, which is a
// [Diagnostics], the old graph runs on.
func (p *Program) Load(g Graph) error {
	claims := claimsOf(g.Vertices)
	links := surveyLinks(claims)
	p.engine.mu.Lock()
	defer p.engine.unlock()
	p.scrubber.Add(g.Secrets...)
	w, problems := wire(g.Vertices, claims, surroundings{program: p, links: links})
	problems = append(problems, w.conflictList()...)
	if problems == nil {
		problems = p.checkTargets(g.Vertices)
	}
	if problems != nil {
		return p.scrubDiagnostics(problems)
	}

	now := time.Now()
	p.links, p.located = links, nil
	dirty := p.install(w, byEdit)
	for _, n := range p.live {
		if n.state.Outcome() == sched.Failed {
			dirty = append(dirty, dirtied{n, sched.Recheck})
		}
	}
	p.emit(Event{Type: Loaded, Summary: Summary{Resources: p.summary.Resources}})
	p.noteLoad(g, now)
	dirty = append(dirty, p.changeOver(g.Changeover, now)...)
	p.decideDepartures(now)
	p.schedule(w, dirty, now)
	return nil
}

// Reject reports a program that could not be loaded. Its files may be half
// saved, so nothing more is reverted until the next load.
func (p *Program) Reject(problems Diagnostics) {
	p.engine.mu.Lock()
	defer p.engine.unlock()
	p.suspended = true
	p.emit(Event{Type: LoadFailed, Diagnostics: problems})
}

// Update applies what the given outputs led to, and lets their dependents go on.
// Its problems fail only the vertices at fault. But while a single run has yet to
// change anything they are bad input: it returns them, and the run must end.
// A cycle is always returned, and the old graph runs on.
func (p *Program) Update(delta Delta, outputs []Output) error {
	p.engine.mu.Lock()
	defer p.engine.unlock()
	p.scrubber.Add(delta.Secrets...)
	now, starting := time.Now(), !p.engine.isAgent() && p.scheduler.Starting()
	if delta.Problems != nil {
		if starting {
			return p.scrubDiagnostics(delta.Problems)
		}
		p.emit(Event{Type: LoadFailed, Diagnostics: delta.Problems})
	}
	var err error
	if claims, ok := p.claimsInPlace(delta); ok {
		p.updateInPlace(delta.Changed, claims, now)
	} else if err = p.reshape(delta, starting, now); err != nil && starting {
		return err
	}
	p.noteOrigins(delta.Changed, outputs)
	for _, output := range outputs {
		if output.node != nil {
			p.scheduler.Published(output.node.state)
		}
	}
	return err
}

func (p *Program) reshape(delta Delta, strict bool, now time.Time) error {
	gone := make(map[string]bool, len(delta.Removed)+len(delta.Changed))
	for _, address := range delta.Removed {
		gone[address] = true
	}
	for _, v := range delta.Changed {
		gone[v.Address] = true
	}
	// The changed ones go last, so that in a conflict the newcomer loses.
	vertices := slices.DeleteFunc(p.vertices(), func(v *Vertex) bool { return gone[v.Address] })
	w, problems := p.wire(append(vertices, delta.Changed...))
	if strict {
		problems = append(problems, w.conflictList()...)
	}
	if problems != nil {
		return p.scrubDiagnostics(problems)
	}
	dirty := p.install(w, byData)
	p.decideDepartures(now)
	p.schedule(w, dirty, now)
	return nil
}

// reschedule gives the scheduler the present graph again, after reverts have
// been added or have ended.
func (p *Program) reschedule(now time.Time) {
	w, _ := p.wire(p.vertices()) // it had no cycle before
	p.schedule(w, p.install(w, byData), now)
}

func (p *Program) vertices() []*Vertex {
	vertices := make([]*Vertex, len(p.live))
	for i, n := range p.live {
		vertices[i] = n.vertex
	}
	return vertices
}

func (p *Program) wire(vertices []*Vertex) (*Wiring, Diagnostics) {
	return wire(vertices, claimsOf(vertices), p.surroundings())
}
