package engine

import (
	"context"
	"slices"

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

func (r *run) containers() []*spec.Vertex {
	e := r.program.engine
	var vertices []*spec.Vertex
	e.mu.Lock()
	for _, p := range e.programs {
		vertices = append(vertices, p.vertices()...)
	}
	own := r.node.vertex
	e.mu.Unlock()
	return slices.DeleteFunc(vertices, func(v *spec.Vertex) bool {
		instance := v.Resource
		if instance == nil && v.Kind != nil { // its instances are not known yet
			instance = v.Kind.New()
		}
		_, contains := instance.(resource.Container)
		return !contains || v == own
	})
}
