package engine

import (
	"context"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

func (r *run) Contents() (*resource.Contents, error) {
	if r.contents != nil {
		return r.contents, nil
	}
	containers := r.containers()
	if containers != nil && r.program.options.Running != nil {
		return nil, errNotPreviewed
	}
	r.contents = &resource.Contents{}
	for _, v := range containers {
		claims, err := r.contentsOf(v)
		if err != nil {
			r.Warn("nothing is purged until it is known what %s manages: %v", v.Address, err)
			r.contents.Uncertain = true
			break
		}
		r.contents.Add(claims)
	}
	return r.contents, context.Cause(r.context())
}

func (r *run) contentsOf(v *spec.Vertex) ([]resource.Claim, error) {
	if !v.IsComplete() {
		return nil, errAwaiting
	}
	return v.Resource.(resource.Container).Contents(r.context(), r, v.Sensitive)
}

func (r *run) containers() (found []*spec.Vertex) {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.programs {
		for _, n := range p.live {
			_, contains := n.vertex.Resource.(resource.Container)
			if contains && n != r.node {
				found = append(found, n.vertex)
			}
		}
	}
	return found
}
