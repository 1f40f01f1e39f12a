package fsedit

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

// attributes are the mode, owner and group of an entry. Any may be unset.
type attributes [3]int

const (
	modeBits = iota
	ownerID
	groupID
)

// unset is also what chown takes for "leave it".
const unset = -1

// attributeNames are those of the arguments. They are also stored in the journal.
var attributeNames = [...]string{modeBits: resource.PartMode, ownerID: resource.PartOwner, groupID: resource.PartGroup}

func unmanaged() attributes { return attributes{unset, unset, unset} }

// or fills what is unset from fallback.
func (a attributes) or(fallback attributes) attributes {
	for i := range a {
		if a[i] == unset {
			a[i] = fallback[i]
		}
	}
	return a
}

// changes reports whether a sets one attribute to something else than have does.
func (a attributes) changes(have attributes, i int) bool { return a[i] != unset && a[i] != have[i] }

func (a attributes) changesOwnership(have attributes) bool {
	return a.changes(have, ownerID) || a.changes(have, groupID)
}

// closedIf takes away the permissions of others, if there is a secret and a mode is set.
func (a attributes) closedIf(secret bool) attributes {
	if secret && a[modeBits] != unset {
		a[modeBits] &^= otherBits
	}
	return a
}

func (a attributes) holdIn(have attributes) bool { return a.or(have) == have }

func (a attributes) format(i int) string {
	switch {
	case a[i] == unset:
		return ""
	case i == modeBits:
		return Mode(a[i]).String()
	}
	return strconv.Itoa(a[i])
}

// setAttributes sets what differs, and the extended attributes unless they are
// nil. The order matters: chown clears setuid bits and capabilities, and the mode
// must not open the entry to a group or an ACL that is on its way out.
func (h handle) setAttributes(want attributes, extended xattrs) error {
	have, err := h.stat()
	if err != nil {
		return err
	}
	chowns := want.changesOwnership(have.attributes)
	if chowns {
		if err := h.chown(want[ownerID], want[groupID]); err != nil {
			return err
		}
	}
	permissions := want.or(have.attributes)[modeBits]
	if extended != nil {
		if err := h.setXattrs(extended, have.Type, permissions); err != nil {
			return err
		}
	}
	cleared := chowns && permissions&setIDBits != 0
	if have.Type == TypeLink || !cleared && permissions == have.attributes[modeBits] {
		return nil
	}
	return h.chmod(uint32(permissions))
}

func (h handle) chown(uid, gid int) error {
	return h.do("chown", func() error { return unix.Fchownat(h.fd, "", uid, gid, unix.AT_EMPTY_PATH) })
}

func (h handle) chmod(permissions uint32) error {
	return h.do("chmod", func() error {
		if err := unix.Fchmod(h.fd, permissions); err != unix.EBADF {
			return err
		}
		return unix.Chmod("/proc/self/fd/"+strconv.Itoa(h.fd), permissions) // the way to an O_PATH descriptor
	})
}

// confirm finds out a filesystem that accepts attributes and drops them.
func (h handle) confirm(want attributes) error {
	if want == unmanaged() {
		return nil
	}
	have, err := h.stat()
	if err != nil {
		return err
	}
	for i, name := range attributeNames {
		if want.changes(have.attributes, i) {
			return fmt.Errorf("%w: the %s of %s was set to %s, but the filesystem keeps %s",
				resource.ErrNotConverging, name, h.at, want.format(i), have.attributes.format(i))
		}
	}
	return nil
}

func isRefusedChmod(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && failed.Op == "chmod" && (failed.Err == unix.EPERM || failed.Err == unix.ENOTSUP)
}
