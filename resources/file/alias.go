package file

import (
	"path/filepath"

	"github.com/tend/tend/engine"
)

// aliases knows where other resources' paths really are. A claim is only a name,
// and /lib/x may be /usr/lib/x. It is filled when something is first about to be
// purged, which is seldom.
type aliases struct {
	managed     map[string]bool
	directories map[string]string
}

// covers reports whether another resource manages a place under another name.
func (a *aliases) covers(run *engine.Run, at place) bool {
	if a.managed == nil {
		a.managed, a.directories = map[string]bool{}, map[string]string{}
		for _, other := range run.Others() {
			switch other := other.(type) {
			case *file:
				if a.managed[a.resolve(other.Path)] = true; other.Follow {
					a.managed[realPath(other.Path)] = true
				}
			case *directory:
				a.managed[a.resolve(other.Path)] = true
			case *symlink:
				a.managed[a.resolve(other.Path)] = true
			}
		}
	}
	return a.managed[a.resolve(at.String())]
}

// resolve follows the links among a path's parents.
func (a *aliases) resolve(path string) string {
	dir, name := filepath.Split(path)
	if a.directories[dir] == "" {
		a.directories[dir] = realPath(dir)
	}
	return filepath.Join(a.directories[dir], name)
}
