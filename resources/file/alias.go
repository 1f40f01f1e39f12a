package file

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine"
)

// aliases knows what other resources manage without owning it by that name: /lib/x
// may be /usr/lib/x, a line lies in a file, and an archive fills a directory. It is
// filled when something is first about to be purged, which is seldom.
type aliases struct {
	managed     map[string]bool
	filled      []string
	directories map[string]string
}

// A follower is a resource that may write to a file through a link.
type follower interface{ followedPath() string }

// covers reports whether another resource manages a place under another name, or
// fills a directory that holds it and is no higher than the place's root.
func (a *aliases) covers(run *engine.Run, at place) bool {
	if a.manages(run, at) {
		return true
	}
	path, root := a.resolve(at.String()), a.resolve(at.root)
	return slices.ContainsFunc(a.filled, func(dir string) bool { return isWithin(path, dir) && isWithin(dir, root) })
}

func (a *aliases) manages(run *engine.Run, at place) bool {
	if a.managed == nil {
		a.managed, a.directories = map[string]bool{}, map[string]string{}
		for _, other := range run.Others() {
			a.learn(other)
		}
	}
	return a.managed[a.resolve(at.String())]
}

func (a *aliases) learn(other engine.Resource) {
	claimer, ok := other.(engine.Claimer)
	if !ok {
		return
	}
	claims := claimer.Claims()
	for _, owned := range claims.Owns {
		if owned == engine.Path(owned.Name) {
			a.managed[a.resolve(owned.Name)] = true
		}
	}
	for _, dir := range claims.Fills {
		a.filled = append(a.filled, a.resolve(dir.Name))
	}
	if other, ok := other.(follower); ok && other.followedPath() != "" {
		a.managed[a.resolve(other.followedPath())] = true
		a.managed[realPath(other.followedPath())] = true
	}
}

// resolve follows the links among a path's parents.
func (a *aliases) resolve(path string) string {
	dir, name := filepath.Split(path)
	if a.directories[dir] == "" {
		a.directories[dir] = realPath(dir)
	}
	return filepath.Join(a.directories[dir], name)
}

func isWithin(path, dir string) bool {
	return strings.HasPrefix(strings.TrimSuffix(path, "/")+"/", strings.TrimSuffix(dir, "/")+"/")
}
