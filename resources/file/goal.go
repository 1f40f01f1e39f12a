package file

import "github.com/tend/tend/engine/resource"

// A goal is what should be at a place. What it leaves out stays as it is.
type goal struct {
	kind       kind
	attributes attributes
	// owner and group are as the program wrote them.
	owner, group string
	xattrs       xattrs

	content content
	// field is the argument that the content came from. A relink that keeps the content has none.
	field    string
	secret   bool
	validate resource.Command
	// wasClosed says that other users could not read the original which it brings back.
	wasClosed bool

	target string // of a link
	device uint64 // that a device node stands for

	// sameAs, if set, is a place that meets this goal by then. A rewrite makes a hard link to it.
	sameAs place
	// relink says to rewrite an entry that may be right in all but its hard links.
	relink bool
}

func absence() goal { return goal{kind: absentKind, attributes: unmanaged()} }

// newContent is what a file holds once it has been written.
func (g goal) newContent() content {
	if g.content == nil {
		return literal("")
	}
	return g.content
}

// defaults are the attributes of an entry that is made from nothing.
func (g goal) defaults() attributes {
	a := unmanaged()
	switch {
	case g.kind == directoryKind:
		a[modeBits] = newDirectoryMode
	case g.secret:
		a[modeBits] = newSecretMode
	case g.kind == fileKind:
		a[modeBits] = newFileMode
	}
	return a
}

// A step takes one entry to its goal.
type step struct {
	have entry
	want goal
	// rewrites says that the entry is made, replaced or removed. Otherwise only its
	// attributes change.
	rewrites bool
	// xattrs are those that the entry has.
	xattrs xattrs
	diffs  []resource.Diff
	// last is the memo from before it.
	last memo
	// shared says that other resources have claims on the path.
	shared bool
	// private says that it removes what no person wrote, and an event need not name.
	private bool
	// restores says that the goal is the original, which is then forgotten.
	restores bool

	// done is set by the writer, with the digest of what it wrote.
	done   bool
	sha256 string
	// unlinkable is set by the writer if the filesystem refused a hard link.
	unlinkable bool
}

func (s *step) keepsKind() bool { return s.have.kind == s.want.kind }

// finalAttributes leaves unset only what the kernel is to choose.
func (s *step) finalAttributes() attributes {
	if s.keepsKind() {
		return s.want.attributes.or(s.have.attributes)
	}
	return s.want.attributes.or(s.want.defaults())
}

// finalXattrs is nil for an entry that is to have what its directory passes on.
func (s *step) finalXattrs() xattrs {
	if s.want.xattrs == nil && s.keepsKind() {
		return s.xattrs
	}
	return s.want.xattrs
}

// changesWay reports whether paths through the entry will lead somewhere else.
func (s *step) changesWay() bool {
	return s.rewrites && (s.have.kind == linkKind || s.want.kind == linkKind || s.have.exists() && !s.keepsKind())
}
