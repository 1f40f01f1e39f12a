package engine

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxSymlinks = 40
	// surveyPatience is how long a load waits for a filesystem that does not answer.
	// What it has not seen by then, each resource finds at its check.
	surveyPatience = 2 * time.Second
)

// symlinks has the targets of links, by their real paths.
type symlinks map[string]string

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
	if way.real = path.Dir(way.real); path.IsAbs(target) {
		way.real = "/"
	}
	for name := range strings.SplitSeq(target, "/") {
		way.real = path.Join(way.real, name)
		way = r.step(way)
	}
	return way
}

func (r *resolver) route(s claimSet) route {
	if s.follows {
		return r.follow(s.written)
	}
	return r.entry(s.written)
}

// surveyLinks reads from the disk the links that the claimed paths lead through.
func surveyLinks(claims []Claims) symlinks {
	var mu sync.Mutex
	found := symlinks{}
	r := newResolver(func(name string) (string, bool) {
		target, err := os.Readlink(name)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			found[name] = target
		}
		return target, err == nil
	})
	sets := make([]claimSet, 0, len(claims))
	for _, c := range claims {
		if s := c.set(); len(s.all) > 0 {
			sets = append(sets, s)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, s := range sets {
			r.survey(s)
		}
	}()
	patience := time.NewTimer(surveyPatience)
	defer patience.Stop()
	select {
	case <-done:
	case <-patience.C:
	}
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(found)
}

func (r *resolver) survey(s claimSet) {
	way := r.route(s)
	for _, claim := range s.all {
		switch {
		case !claim.IsPath():
		case claim.Part == PartUse, claim.Part == PartTree:
			r.entry(claim.Name)
		case claim.Part == PartTarget && path.IsAbs(claim.Want):
			r.follow(path.Clean(claim.Want))
		case claim.Part == PartTarget:
			r.follow(path.Join(path.Dir(way.real), claim.Want))
		}
	}
}

// asDeclared returns a resolver for the links as they will be once the sets have
// converged, or nil if there are none.
func (onDisk symlinks) asDeclared(sets []claimSet) *resolver {
	var declaring []claimSet
	hasLinks := len(onDisk) > 0
	for _, s := range sets {
		_, isLink := wantOf(s.all[:s.owned], PartTarget)
		hasLinks = hasLinks || isLink
	}
	if !hasLinks {
		return nil
	}
	for _, s := range sets {
		if _, ok := wantOf(s.all[:s.owned], PartState); ok && s.written != "" && !s.follows {
			declaring = append(declaring, s)
		}
	}
	links := onDisk
	current := func(name string) (string, bool) {
		target, ok := links[name]
		return target, ok
	}
	// A link may itself be named through another, so this goes on until nothing moves.
	for range maxSymlinks {
		r, next := newResolver(current), symlinks{}
		maps.Copy(next, onDisk)
		for _, s := range declaring {
			real := r.route(s).real
			delete(next, real)
			if target, isLink := wantOf(s.all, PartTarget); isLink {
				next[real] = target
			}
		}
		if maps.Equal(next, links) {
			return r
		}
		links = next
	}
	return newResolver(current)
}

// locate returns a set with its paths resolved. It uses the links on the way, which
// keeps them from being purged.
func (r *resolver) locate(s claimSet) claimSet {
	way := r.route(s)
	s.all = slices.Clone(s.all)
	for i, claim := range s.all {
		if claim.IsPath() && (claim.Part == PartUse || claim.Name != s.written) {
			s.all[i].Name = r.entry(claim.Name).real
		}
	}
	s = s.leadingTo(way.real)
	for _, link := range way.links {
		s.all = append(s.all, Claim{Thing: Path(link), Part: PartUse})
	}
	return s
}
