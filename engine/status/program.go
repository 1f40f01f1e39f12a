package status

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/spec"
)

// Program observes one running program. It is safe for concurrent use.
type Program struct {
	Identity
	// Root, if set, is left out of paths. It is for files that people know by another place.
	Root string

	program *engine.Program
	history history.Dir
	writer  *history.Writer // nil if no history is kept

	mu       sync.Mutex
	counters []Counter
	errors   []string
	refusal  []string
	excerpts func(spec.Place) []string
}

// NewProgram returns an observer, which must be given the program's events.
func NewProgram(identity Identity, program *engine.Program, dir history.Dir, writer *history.Writer) *Program {
	return &Program{Identity: identity, program: program, history: dir, writer: writer}
}

// Note takes an event. It does not block.
func (p *Program) Note(e event.Event) {
	if p.writer != nil {
		p.writer.Add(e)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.counters, func(c Counter) bool { return c.Event == e.Type && c.Cause == e.Cause })
	if at < 0 {
		at, p.counters = len(p.counters), append(p.counters, Counter{Event: e.Type, Cause: e.Cause})
	}
	p.counters[at].Count++
	p.counters[at].Took += e.Took
	switch e.Type {
	case event.Loaded:
		p.errors = nil
	case event.LoadFailed:
		p.errors = strings.Split(p.shorten(e.Diagnostics.Error()), "\n")
	}
}

func (p *Program) shorten(text string) string {
	if p.Root == "" {
		return text
	}
	return strings.ReplaceAll(text, p.Root+"/", "")
}

// Recovered says that the outputs that broke the program have been followed by good ones.
func (p *Program) Recovered() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.errors = nil
}

// Refuse says why a deployment's revision is not loaded, until it is called with nothing.
// It outlasts a load, which may be that of an earlier revision.
func (p *Program) Refuse(reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusal = nil
	if reason != "" {
		p.refusal = strings.Split(p.program.Scrubber().Scrub(reason), "\n")
	}
}

// Errors returns what keeps the program, as it is meant to be, from running.
func (p *Program) Errors() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal != nil {
		return p.refusal
	}
	return p.errors
}

// SetExcerpts gives the way to the source of the program that has been loaded.
func (p *Program) SetExcerpts(excerpts func(spec.Place) []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.excerpts = excerpts
}

// Flush writes the history that is still in memory.
func (p *Program) Flush() {
	if p.writer != nil {
		p.writer.Flush()
	}
}

// Versions returns two counters, and takes no lock. The first moves when the status may
// have changed, and the second with the graph. Only flapping ends without a move.
func (p *Program) Versions() (status, graph uint64) { return p.program.Versions() }

// Counters returns the counts of events.
func (p *Program) Counters() []Counter {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.counters)
}

// Status costs a pass over the resources, and memory only for those that it lists.
func (p *Program) Status(all bool) Status {
	s := Status{Identity: p.Identity, Counts: map[engine.State]int{}, Resources: []Resource{}}
	s.Version, s.GraphVersion = p.Versions()
	converged := 0
	p.program.Inspect(func(c engine.Condition) {
		if c.State == engine.StateConverged {
			converged++
		} else {
			s.Counts[c.State]++
		}
		if all || c.State != engine.StateConverged {
			s.Resources = append(s.Resources, resourceOf(c))
		}
	})
	s.Counts[engine.StateConverged] = converged
	order := States()
	slices.SortFunc(s.Resources, func(a, b Resource) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), a.rank()-b.rank(), strings.Compare(a.Address, b.Address))
	})
	for _, h := range p.program.Holds() {
		s.Holds = append(s.Holds, holdOf(h))
	}
	s.Errors = p.Errors()
	return s
}

// rank sorts those with work kept back in front of those that are merely held.
func (r Resource) rank() int {
	if r.Differs || r.Owed {
		return 0
	}
	return 1
}

func resourceOf(c engine.Condition) Resource {
	r := Resource{Address: c.Vertex.Address, State: c.State, Reason: c.Reason, Other: c.Other, Next: c.Next, Differs: c.Differs, Owed: c.Owed, Removed: c.Removed}
	if c.Hold != nil {
		r.Hold = new(holdOf(*c.Hold))
	}
	return r
}

// Set is the programs that run in one process. The zero value is empty.
type Set struct {
	mu       sync.Mutex
	programs []*Program
	complete atomic.Bool
}

// MarkComplete says that the agent has learnt which programs it is to run. A nil set ignores it.
func (s *Set) MarkComplete() {
	if s != nil {
		s.complete.Store(true)
	}
}

// IsComplete is false while an empty set may only mean that the agent is starting.
func (s *Set) IsComplete() bool { return s.complete.Load() }

// Add lists a program until remove is called. A nil set ignores it.
func (s *Set) Add(p *Program) (remove func()) {
	if s == nil {
		return func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.programs = append(s.programs, p)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.programs = slices.DeleteFunc(s.programs, func(other *Program) bool { return other == p })
	}
}

// Programs returns them in the order in which they started.
func (s *Set) Programs() []*Program {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.programs)
}
