package engine

import (
	"context"
)

// Container is a resource that manages things which its arguments do not name, as a Puppet
// class does. Finding them takes work, so only a purge asks.
type Container interface {
	// Contents returns a claim on each, by its real path. It is called in another resource's run.
	Contents(ctx context.Context, run *Run, sensitive []string) ([]Claim, error)
}

// Contents is what the containers manage.
type Contents struct {
	// isTree has all of the things.
	isTree  map[Thing]bool
	parents map[Thing]bool
	// uncertain says that a container could not tell, and so may manage anything.
	uncertain bool
}

// Has reports whether a thing is managed, or lies in a tree that is.
func (c *Contents) Has(thing Thing) bool {
	_, found := c.isTree[thing]
	for dir, more := thing.parent(); more && !found; dir, more = dir.parent() {
		found = c.isTree[dir]
	}
	return found || c.uncertain
}

// HasBelow reports whether something in a directory is managed.
func (c *Contents) HasBelow(dir Thing) bool { return c.parents[dir] }

func (c *Contents) add(claims []Claim) {
	for _, claim := range claims {
		c.isTree[claim.Thing] = c.isTree[claim.Thing] || claim.Part == PartTree
		for dir, more := claim.parent(); more; dir, more = dir.parent() {
			c.parents[dir] = true
		}
	}
}

// Contents asks the other containers of all programs, once in a run. One that cannot tell
// does not fail the run, which may be what brings its code.
func (r *Run) Contents() (*Contents, error) {
	if r.contents != nil {
		return r.contents, nil
	}
	containers := r.containers()
	if containers != nil && r.program.options.Running != nil {
		return nil, errUntried
	}
	r.contents = &Contents{isTree: map[Thing]bool{}, parents: map[Thing]bool{}}
	for _, v := range containers {
		claims, err := r.contentsOf(v)
		if err != nil {
			r.Warn("nothing is purged until it is known what %s manages: %v", v.Address, err)
			r.contents.uncertain = true
			break
		}
		r.contents.add(claims)
	}
	return r.contents, context.Cause(r.context())
}

func (r *Run) contentsOf(v *Vertex) ([]Claim, error) {
	if !v.isComplete() {
		return nil, errAwaiting
	}
	return v.Resource.(Container).Contents(r.context(), r, v.Sensitive)
}

func (r *Run) containers() (found []*Vertex) {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.programs {
		for _, n := range p.live {
			resource := n.vertex.Resource
			if resource == nil && n.vertex.Kind != nil { // its instances are not known yet
				resource = n.vertex.Kind.New()
			}
			_, contains := resource.(Container)
			if contains && n != r.node {
				found = append(found, n.vertex)
			}
		}
	}
	return found
}
