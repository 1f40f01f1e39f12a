package engine

import (
	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/engine/spec"
)

// noteOrigins tells each vertex that new outputs have changed whose they were.
func (p *Program) noteOrigins(changed []*spec.Vertex, publishers []*node) {
	if !p.summarised {
		return // to learn a value at the start is no change of it
	}
	origins := origins{}
	for _, n := range publishers {
		origins[n.state] = n.state.Name
	}
	for _, v := range changed {
		switch n := p.nodes[v.Address]; {
		case n == nil || n.vertex != v || n.state.Converged():
		case len(publishers) == 1:
			n.changedBy = publishers[0].state.Name
		default:
			n.changedBy = origins.above(n.state)
		}
	}
}

// origins has the address of each vertex with new outputs, and for those that have been
// searched, that of an ancestor with some.
type origins map[*sched.Vertex]string

func (o origins) above(v *sched.Vertex) string {
	for _, parent := range v.Parents() {
		if o[parent] != "" {
			return o[parent]
		}
	}
	for _, parent := range v.Parents() {
		if _, searched := o[parent]; !searched {
			o[parent] = o.above(parent)
			if o[parent] != "" {
				return o[parent]
			}
		}
	}
	return ""
}
