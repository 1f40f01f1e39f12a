package file

import (
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/proc"
)

// aclFor returns an ACL of the given mode that also lets tend's own user read.
func aclFor(permissions uint16) string {
	const nobody = ^uint32(0)
	type rule struct {
		Tag, Permissions uint16
		ID               uint32
	}
	acl, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, []rule{
		{0x01, permissions >> 6, nobody},
		{0x02, 4, uint32(os.Geteuid())},
		{0x04, 0, nobody},
		{0x10, permissions >> 3 & 7, nobody},
		{0x20, permissions & 7, nobody},
	})
	return string(acl)
}

func (h *host) setXattrs(name string, all xattrs) {
	h.Helper()
	for attribute, value := range all {
		err := unix.Setxattr(h.path(name), attribute, []byte(value), 0)
		if errors.Is(err, unix.ENOTSUP) {
			h.Skipf("the filesystem has no %s", attribute)
		}
		h.must(err)
	}
}

func (h *host) inspect(name string) entry {
	h.Helper()
	found, err := place{root: h.path(name)}.inspect()
	h.must(err)
	return found
}

func (h *host) expectXattrs(name string, want xattrs) {
	h.Helper()
	got, err := h.inspect(name).xattrs()
	h.must(err)
	if delete(got, "security.selinux"); !maps.Equal(got, want) {
		h.Fatalf("%s has %q, want %q", name, got, want)
	}
}

func (h *host) expectAttributes(name string, want attributes) {
	h.Helper()
	if got := h.inspect(name).attributes; !want.holdIn(got) {
		h.Fatalf("%s has %o, want %o", name, got, want)
	}
}

func TestReplacingKeepsACLsAndXattrs(t *testing.T) {
	h := newHost(t)
	h.write("f", "old", 0o640)
	extended := xattrs{accessACL: aclFor(0o640), "user.origin": "\xff\x00"}
	h.setXattrs("f", extended)

	h.apply(h.declare("file", arguments{"path": "f", "content": "new"}))
	h.expect(snapshot{"f": "0640 new"})
	h.expectXattrs("f", extended)

	h.apply(h.declare("file", arguments{"path": "f", "state": "absent"}))
	h.revert()
	h.expect(snapshot{"f": "0640 old"})
	h.expectXattrs("f", extended)
}

func TestReplacingInheritsNoDefaultACL(t *testing.T) {
	h := newHost(t)
	h.write("d/f", "old", 0o640)
	h.setXattrs("d", xattrs{defaultACL: aclFor(0o777)})
	h.apply(h.declare("file", arguments{"path": "d/f", "content": "new"}))
	h.expectXattrs("d/f", nil)
	h.expectAttributes("d/f", attributes{0o640, unset, unset})
}

func TestCopiedACLIsNeverWiderThanTheMode(t *testing.T) {
	if got := aclWithMode([]byte(aclFor(0o664)), 0o600); string(got) != aclFor(0o600) {
		t.Errorf("got %x, want %x", got, aclFor(0o600))
	}
}

func TestSetuidAndCapabilitiesSurvive(t *testing.T) {
	h := newHost(t)
	h.needRoot()
	h.write("f", "old", 0o4755)
	bindService := xattrs{capabilities: "\x00\x00\x00\x02\x00\x04\x00\x00" + string(make([]byte, 12))}
	h.setXattrs("f", bindService)

	for _, given := range []arguments{{"path": "f", "owner": "12345"}, {"path": "f", "content": "new"}} {
		h.apply(h.declare("file", given))
		h.expectAttributes("f", attributes{0o4755, 12345, unset})
		h.expectXattrs("f", bindService)
	}
	h.revert()
	h.expect(snapshot{"f": "4755 old"})
	h.expectAttributes("f", attributes{unset, 0, unset})
}

func TestRecurseGivesAwayNoSetuidProgram(t *testing.T) {
	h := newHost(t)
	h.needRoot()
	h.write("d/program", "", 0o6755)
	h.write("outside", "", 0o644)
	h.must(os.Symlink("../outside", h.path("d/link")))
	before := h.snapshot()

	h.apply(h.declare("directory", arguments{"path": "d", "owner": "12345", "group": "54321", "recurse": true}))
	h.expectAttributes("d/program", attributes{0o755, 12345, 54321})
	h.expectAttributes("d/link", attributes{unset, 12345, 54321})
	h.expectAttributes("outside", attributes{unset, 0, unset})

	h.revert()
	h.expect(before)
	h.expectAttributes("d/link", attributes{unset, 0, unset})
}

func TestDroppedAttributeIsNotConverging(t *testing.T) {
	h := newHost(t)
	h.write("f", "", 0o644)
	pinned, err := h.inspect("f").pin()
	h.must(err)
	defer pinned.release()
	if err := pinned.confirm(attributes{0o600, unset, unset}); !errors.Is(err, resource.ErrNotConverging) {
		t.Errorf("got %v", err)
	}
}

func TestUnreadableFileGetsItsMode(t *testing.T) {
	h := newHost(t)
	h.write("f", "kept", 0)
	h.apply(h.declare("file", arguments{"path": "f", "mode": "0600"}))
	h.expect(snapshot{"f": "0600 kept"})
}

func TestAccountsAgreeByNameAndByID(t *testing.T) {
	h := newHost(t)
	h.needRoot()
	id, err := proc.LookupGroup("daemon")
	if err != nil {
		t.Skip("there is no group daemon")
	}
	named := h.declare("file", arguments{"path": "f", "group": "daemon"})
	numbered := func(id int) *spec.Vertex {
		v := h.declare("file", arguments{"path": "f", "group": id})
		v.Address = "file.numbered"
		return v
	}
	h.write("f", "", 0o644)
	h.apply(named, numbered(id))
	h.expectEvent(h.try(named, numbered(id+1)), event.Failed, "disagree about its group")
	h.expectOnly("", h.try(named, numbered(id)))
}
