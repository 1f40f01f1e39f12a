package engine

import (
	"path"
	"strconv"
	"strings"
)

// Thing names a thing on the host that at most one resource may own.
type Thing struct{ Space, Name string }

const pathSpace = "path"

// Path names an absolute, clean path. To need one is to need the nearest
// owned path at or above it.
func Path(path string) Thing { return Thing{pathSpace, path} }

// User names a user account.
func User(name string) Thing { return Thing{"user", name} }

// Group names a group.
func Group(name string) Thing { return Thing{"group", name} }

// Package names a software package.
func Package(name string) Thing { return Thing{"package", name} }

func (c Thing) String() string { return c.Space + " " + strconv.Quote(c.Name) }

// key names the claim in the journal. No address can look like it.
func (c Thing) key() string { return c.Space + "=" + c.Name }

// holds reports whether another path lies below this one.
func (c Thing) holds(inner Thing) bool {
	rest, ok := strings.CutPrefix(inner.Name, c.Name)
	return ok && c.Space == pathSpace && inner.Space == pathSpace && strings.HasPrefix(rest, "/")
}

// parent returns the claim to the directory that holds a path.
func (c Thing) parent() (Thing, bool) {
	if c.Space != pathSpace || c.Name == "/" || !path.IsAbs(c.Name) {
		return Thing{}, false
	}
	dir, _ := path.Split(c.Name)
	return Path(dir[:max(1, len(dir)-1)]), true
}

// Claims says what a resource owns and needs.
type Claims struct {
	// Owns lists what no other resource may own. The first is the resource's
	// identity: its journal entries follow that and not its address.
	Owns []Thing
	// Needs lists what must be there first. Each owner gets an automatic edge.
	Needs []Thing
	// Fills lists directories that get their content from the resource, which does
	// not own them. Whoever owns or needs a path at or below one comes after it.
	Fills []Thing
	// Edits lists files of which the resource writes a part, so that a hold on one covers it.
	Edits []Thing
	// Reads lists directories whose managed entries must be settled first, even
	// those that are to be absent.
	Reads []Thing
	// Removes says that what is owned is to be absent, so that those who need
	// it go first.
	Removes bool
	// List says that Owns may grow and shrink, so the address is the identity.
	List bool
	// Tentative says that Owns depends on optional arguments, which look the same
	// unset as unknown. It then counts only once all arguments are known.
	Tentative bool
}

func (c Claims) identifying() []Thing {
	if c.List {
		return nil
	}
	return c.Owns
}
