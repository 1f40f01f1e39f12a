package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/tend/tend/internal/schema"
)

// Lister is a resource with a list, such as of packages. What is dropped from that leaves
// the program as a block of its own would.
type Lister interface {
	// Dropped returns a resource with only the elements that a later version lacks, or nil.
	Dropped(later Resource) Resource
}

// recordDropped gives what has left the lists of some nodes a record of its own. It must come
// before their records are replaced.
func (p *Program) recordDropped(nodes []*node) {
	for _, n := range nodes {
		v := n.vertex
		_, lists := v.Resource.(Lister)
		if !lists || !v.isComplete() || n.conflict != nil || n.state.Spec.Skip {
			continue
		}
		r, found := p.droppedBy(n)
		if !found {
			continue
		}
		key := n.key
		if n.claims.identity != (Thing{}) { // whose originals it needs
			key, p.sharesRecords = key+sharedRecord+journalKey(v.Address), true
		}
		p.writeRecord(fmt.Sprintf("%s less %.8x", key, sha256.Sum256(r.Arguments)), r)
	}
}

func (p *Program) droppedBy(n *node) (r record, found bool) {
	r, err := p.readRecord(n.record)
	if err != nil || r.Kind != n.vertex.Kind.ID() {
		return r, false // it is new
	}
	dropped := r.vertex(p.engine.kinds).Resource.(Lister).Dropped(n.vertex.Resource)
	if dropped == nil {
		return r, false
	}
	r.Arguments, err = schema.Marshal(dropped)
	r.Dropped, r.Parts, r.Left, r.Lost = true, nil, false, false
	r.OnRemove = cmp.Or(n.vertex.Lifecycle.OnRemove, r.OnRemove)
	return r, err == nil
}
