package engine

import (
	"errors"
	"reflect"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/internal/proc"
)

// rehearse makes a run the plan of an agent that has the given vertex, or none, at its
// address. What that agent would not start again, it does not. And it runs only the
// commands that the agent runs anyway, among the files that the agent has.
func (r *Run) rehearse(running *Vertex) {
	v := r.vertex
	switch {
	case v.Resource == nil:
	case running != nil && running.isComplete() && reflect.DeepEqual(running.Resource, v.Resource):
		r.causes, r.dir = r.causes&^sched.Start, running.Dir
	case v.Kind.Interprets:
		r.untried = true
	case takesCommands(v.Resource):
		r.ctx = proc.Forbid(r.ctx, errUntried)
	}
}

// Conflicts returns how a graph would disagree with the engine's programs, in the place of
// one of them or, if that is nil, beside them all. It changes nothing.
func (e *Engine) Conflicts(vertices []*Vertex, replaced *Program) Diagnostics {
	claims := claimsOf(vertices)
	links := surveyLinks(claims)
	if replaced == nil {
		replaced = &Program{engine: e}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	w, _ := wire(vertices, claims, surroundings{program: replaced, links: links}) // a cycle is no conflict
	return w.conflictList()
}

var errUntried = errors.New("a preview runs no new or edited command")

func takesCommands(resource Resource) bool {
	for field := range reflect.TypeOf(resource).Elem().Fields() {
		if field.Type == reflect.TypeFor[Command]() {
			return true
		}
	}
	return false
}
