package engine

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/journal"
)

// Cluster is what a program needs of other hosts. Its methods subscribe the run to
// whatever would change their answer, and return errors that make it wait.
type Cluster interface {
	// TakeSlots takes all of the slots or none. Giving them back is the cluster's
	// business: [Program.Survey] tells it when.
	TakeSlots(ctx context.Context, run *Run, semaphores []Semaphore) error
	// Seat tells who runs the resources with a placement.
	Seat(ctx context.Context, run *Run, placement Placement) (Seat, error)
	// Stirred says that a survey might differ now. It is called under the engine's
	// lock, and must not block.
	Stirred()
}

// Seat is the office of coordinator as one run sees it.
type Seat struct {
	// Alone says that there are no other hosts, so the resource runs as any other.
	Alone bool
	// Term is set on the coordinator, and ends with its office.
	Term context.Context
	// Coordinator is the host that holds the seat, if any.
	// Office tells this term of its from any other.
	Coordinator string
	Office      int64
	// Journal is the cluster's. Only the coordinator can write it.
	Journal journal.Journal
	// Follow reads the journal's table of outputs from a copy, and subscribes the run.
	Follow func(key string) ([]byte, error)
}

// Placement says which hosts may coordinate a resource.
type Placement struct {
	Labels map[string]string `json:"labels,omitempty"`
	Group  string            `json:"group,omitempty"`
	// Among is the block or module around the resource that only some hosts have.
	Among string `json:"among,omitempty"`
}

// Syntax names what may be written for a placement.
func (*Placement) Syntax() string { return "map(string) or string" }

// DecodeValue reads labels, or the name of a group.
func (p *Placement) DecodeValue(v cty.Value) error {
	if *p = (Placement{}); v.Type() == cty.String {
		p.Group = v.AsString()
		return nil
	}
	labels, err := convert.Convert(v, cty.Map(cty.String))
	if err != nil {
		return errors.New(`it takes labels, such as { role = "control" }, or the name of an instance group`)
	}
	for key, value := range labels.Elements() {
		if value.IsNull() {
			return errors.New("a label cannot be null")
		}
		if p.Labels == nil {
			p.Labels = map[string]string{}
		}
		p.Labels[key.AsString()] = value.AsString()
	}
	return nil
}

// takeClusterSlots gets the fleet's leave to change: the host's turn, and then the slots.
func (r *Run) takeClusterSlots() error {
	if err := r.awaitTurn(); err != nil {
		return err
	}
	cluster, semaphores := r.program.options.Cluster, r.vertex.Lifecycle.Semaphores
	if cluster == nil || r.job.Undo || !slices.ContainsFunc(semaphores, Semaphore.isShared) {
		return nil
	}
	r.Slow()
	return cluster.TakeSlots(r.context(), r, slices.DeleteFunc(slices.Clone(semaphores), func(s Semaphore) bool { return !s.isShared() }))
}

// Standing is how a vertex stands.
type Standing uint8

// The standings.
const (
	// Done means that the vertex and all that it follows have converged, and that its
	// changes have been verified.
	Done Standing = iota
	// Withheld is a vertex that has found work and is only to report it.
	Withheld
	// Skipped is one that no target needs.
	Skipped
	Pending
	Failing
	// Held is a vertex that has found work, which a [Hold] keeps back.
	Held
)

// Survey visits the vertices of the graph, but for the joins, until visit returns
// false. It holds the engine's lock, so what it tells is of one moment.
func (p *Program) Survey(visit func(*Vertex, Standing) bool) {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	for _, n := range p.live {
		if !n.vertex.IsJoin() && !visit(n.vertex, n.standing()) {
			return
		}
	}
}

// SurveyReverts is [Program.Survey] for what has left the graph and is being reverted.
func (p *Program) SurveyReverts(visit func(*Vertex, Standing) bool) {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	for _, n := range p.reverts {
		if n.departure != nil && !visit(n.vertex, n.standing()) {
			return
		}
	}
}

// Vertices returns the graph as it is now.
func (p *Program) Vertices() []*Vertex {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	return p.vertices()
}

func (n *node) standing() Standing {
	switch outcome := n.state.Outcome(); {
	case n.state.Spec.Skip:
		return Skipped
	case outcome == sched.Failed:
		return Failing
	case outcome == sched.Withheld && n.hold != nil:
		return Held
	case !n.state.Settled(), n.vertex.Unknown, !n.state.GatesSettled():
		return Pending
	case outcome == sched.Withheld:
		return Withheld
	}
	return Done
}

// Contains reports whether an address is the block, module or instance at outer,
// or a part of it.
func Contains(outer, address string) bool { return within(address, outer) }

// Hindered reports whether this host, as the coordinator of a placement, keeps a
// resource waiting for trouble of its own, and is at work on none.
func (p *Program) Hindered(placement Placement) (hindered bool) {
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	for _, n := range p.live {
		if !n.vertex.isShared() || !reflect.DeepEqual(n.vertex.Lifecycle.RunOn, placement) {
			continue
		}
		if n.runs > 0 {
			return false
		}
		culprit := p.nodeOf(n.state.BlockedBy())
		hindered = hindered || culprit != nil && !culprit.vertex.isShared()
	}
	return hindered
}
