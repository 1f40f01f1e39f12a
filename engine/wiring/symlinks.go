package wiring

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tend/tend/engine/resource"
)

const (
	maxSymlinks = 40
	// readTimeout is how long a load waits for a filesystem that does not answer.
	// What it has not seen by then, each resource finds at its check.
	readTimeout = 2 * time.Second
)

// Symlinks has the targets of links, by their real paths.
type Symlinks map[string]string

// Resolve returns where a path leads through these links.
func (links Symlinks) Resolve(path string) string { return newResolver(links.target).follow(path).real }

func (links Symlinks) target(path string) (string, bool) {
	target, ok := links[path]
	return target, ok
}

// route is where a path leads, and the links on the way.
type route struct {
	real  string
	links []string
}

// resolver follows links without touching the disk itself.
type resolver struct {
	target func(path string) (string, bool)
	known  map[string]route
}

func newResolver(target func(string) (string, bool)) *resolver {
	return &resolver{target: target, known: map[string]route{"/": {real: "/"}}}
}

// entry resolves the links among a path's parents.
func (r *resolver) entry(name string) route {
	if name == "/" || !path.IsAbs(name) {
		return route{real: name}
	}
	dir := path.Dir(name)
	way := r.follow(dir)
	if way.real == dir {
		way.real = name
	} else {
		way.real = path.Join(way.real, path.Base(name))
	}
	return way
}

// follow resolves a link at the path too.
func (r *resolver) follow(name string) route {
	way, ok := r.known[name]
	if !ok {
		way = r.step(r.entry(name))
		r.known[name] = way
	}
	return way
}

func (r *resolver) step(way route) route {
	target, isLink := r.target(way.real)
	if !isLink || len(way.links) > maxSymlinks {
		return way
	}
	way.links = append(slices.Clip(way.links), way.real)
	way.real = path.Dir(way.real)
	if path.IsAbs(target) {
		way.real = "/"
	}
	for name := range strings.SplitSeq(target, "/") {
		way.real = path.Join(way.real, name)
		way = r.step(way)
	}
	return way
}

func (r *resolver) route(s ClaimSet) route {
	if s.Follows {
		return r.follow(s.Written)
	}
	return r.entry(s.Written)
}

// ReadSymlinks reads from the disk the links that the claimed paths lead through.
func (w *Wiring) ReadSymlinks() Symlinks {
	var mu sync.Mutex
	found := Symlinks{}
	r := newResolver(func(name string) (string, bool) {
		target, err := os.Readlink(name)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			found[name] = target
		}
		return target, err == nil
	})
	sets := slices.Clone(w.Sets) // the reader may outlast this call
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, s := range sets {
			r.visit(s)
		}
	}()
	select {
	case <-done:
	case <-time.After(readTimeout):
	}
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(found)
}

func (r *resolver) visit(s ClaimSet) {
	way := r.route(s)
	if _, isLink := resource.WantOf(s.All, resource.PartTarget); isLink {
		r.follow(s.Written) // to learn where it leads now
	}
	for _, claim := range s.All {
		switch {
		case !claim.IsPath():
		case claim.Part == resource.PartUse, claim.Part == resource.PartTree:
			r.entry(claim.Name)
		case claim.Part == resource.PartTarget && path.IsAbs(claim.Want):
			r.follow(path.Clean(claim.Want))
		case claim.Part == resource.PartTarget:
			r.follow(path.Join(path.Dir(way.real), claim.Want))
		}
	}
}

// asDeclared returns a resolver for the links as they will be once the sets have
// converged, or nil if there are none.
func (links Symlinks) asDeclared(sets []ClaimSet) *resolver {
	var declaring []ClaimSet
	hasLinks := len(links) > 0
	for _, s := range sets {
		_, isLink := resource.WantOf(s.All[:s.Owned], resource.PartTarget)
		hasLinks = hasLinks || isLink
	}
	if !hasLinks {
		return nil
	}
	for _, s := range sets {
		if _, ok := resource.WantOf(s.All[:s.Owned], resource.PartState); ok && s.Written != "" && !s.Follows {
			declaring = append(declaring, s)
		}
	}
	onDisk := links
	// A link may itself be named through another, so this goes on until nothing moves.
	for range maxSymlinks {
		r, next := newResolver(links.target), Symlinks{}
		maps.Copy(next, onDisk)
		for _, s := range declaring {
			real := r.route(s).real
			delete(next, real)
			if target, isLink := resource.WantOf(s.All, resource.PartTarget); isLink {
				next[real] = target
			}
		}
		if maps.Equal(next, links) {
			return r
		}
		links = next
	}
	return newResolver(links.target)
}

// locate returns a set with its paths resolved. It uses the links on the way, which
// keeps them from being purged.
func (r *resolver) locate(s ClaimSet) ClaimSet {
	way := r.route(s)
	s.All = slices.Clone(s.All)
	for i, claim := range s.All {
		if claim.IsPath() && (claim.Part == resource.PartUse || claim.Name != s.Written) {
			other := r.entry(claim.Name)
			s.All[i].Name = other.real
			if claim.Part == resource.PartTree {
				way.links = slices.Concat(way.links, other.links)
			}
		}
	}
	s = s.LeadingTo(way.real)
	for _, link := range way.links {
		s.All = append(s.All, resource.Claim{Thing: resource.Path(link), Part: resource.PartUse})
	}
	return s
}
