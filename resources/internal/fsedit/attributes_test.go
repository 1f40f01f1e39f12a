package fsedit_test

import (
	"errors"
	"maps"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/internal/fsedit"
	"github.com/tend/tend/resources/internal/hosttest"
)

func (h *host) setXattrs(name string, all fsedit.Xattrs) {
	h.Helper()
	for attribute, value := range all {
		err := unix.Setxattr(h.Path(name), attribute, []byte(value), 0)
		if errors.Is(err, unix.ENOTSUP) {
			h.Skipf("the filesystem has no %s", attribute)
		}
		h.Must(err)
	}
}

func (h *host) inspect(name string) fsedit.Entry {
	h.Helper()
	found, err := fsedit.Locate(h.Path(name), false)
	h.Must(err)
	return found
}

func (h *host) expectXattrs(name string, want fsedit.Xattrs) {
	h.Helper()
	got, err := h.inspect(name).Xattrs()
	h.Must(err)
	delete(got, "security.selinux")
	if !maps.Equal(got, want) {
		h.Fatalf("%s has %q, want %q", name, got, want)
	}
}

func (h *host) expectAttributes(name string, want fsedit.Attributes) {
	h.Helper()
	if got := h.inspect(name); !got.Has(want) {
		h.Fatalf("%s is %+v, want %o", name, got, want)
	}
}

func TestReplacingKeepsACLsAndXattrs(t *testing.T) {
	h := newHost(t)
	h.Write("f", "old", 0o640)
	extended := fsedit.Xattrs{fsedit.AccessACL: fsedit.ACLFor(0o640), "user.origin": "\xff\x00"}
	h.setXattrs("f", extended)

	h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "content": "new"}))
	h.Expect(hosttest.Snapshot{"f": "0640 new"})
	h.expectXattrs("f", extended)

	h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "state": "absent"}))
	h.Revert()
	h.Expect(hosttest.Snapshot{"f": "0640 old"})
	h.expectXattrs("f", extended)
}

func TestReplacingInheritsNoDefaultACL(t *testing.T) {
	h := newHost(t)
	h.Write("d/f", "old", 0o640)
	h.setXattrs("d", fsedit.Xattrs{fsedit.DefaultACL: fsedit.ACLFor(0o777)})
	h.Apply(h.Declare("file", hosttest.Arguments{"path": "d/f", "content": "new"}))
	h.expectXattrs("d/f", nil)
	h.expectAttributes("d/f", fsedit.Attributes{0o640, fsedit.Unset, fsedit.Unset})
}

func TestSetuidAndCapabilitiesSurvive(t *testing.T) {
	h := newHost(t)
	h.NeedRoot()
	h.Write("f", "old", 0o4755)
	bindService := fsedit.Xattrs{fsedit.Capabilities: "\x00\x00\x00\x02\x00\x04\x00\x00" + string(make([]byte, 12))}
	h.setXattrs("f", bindService)

	for _, given := range []hosttest.Arguments{{"path": "f", "owner": "12345"}, {"path": "f", "content": "new"}} {
		h.Apply(h.Declare("file", given))
		h.expectAttributes("f", fsedit.Attributes{0o4755, 12345, fsedit.Unset})
		h.expectXattrs("f", bindService)
	}
	h.Revert()
	h.Expect(hosttest.Snapshot{"f": "4755 old"})
	h.expectAttributes("f", fsedit.Attributes{fsedit.Unset, 0, fsedit.Unset})
}

func TestRecurseGivesAwayNoSetuidProgram(t *testing.T) {
	h := newHost(t)
	h.NeedRoot()
	h.Write("d/program", "", 0o6755)
	h.Write("outside", "", 0o644)
	h.Must(os.Symlink("../outside", h.Path("d/link")))
	before := h.Snapshot()

	h.Apply(h.Declare("directory", hosttest.Arguments{"path": "d", "owner": "12345", "group": "54321", "recurse": true}))
	h.expectAttributes("d/program", fsedit.Attributes{0o755, 12345, 54321})
	h.expectAttributes("d/link", fsedit.Attributes{fsedit.Unset, 12345, 54321})
	h.expectAttributes("outside", fsedit.Attributes{fsedit.Unset, 0, fsedit.Unset})

	h.Revert()
	h.Expect(before)
	h.expectAttributes("d/link", fsedit.Attributes{fsedit.Unset, 0, fsedit.Unset})
}

func TestUnreadableFileGetsItsMode(t *testing.T) {
	h := newHost(t)
	h.Write("f", "kept", 0)
	h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "mode": "0600"}))
	h.Expect(hosttest.Snapshot{"f": "0600 kept"})
}

func TestAccountsAgreeByNameAndByID(t *testing.T) {
	h := newHost(t)
	h.NeedRoot()
	id, err := proc.LookupGroup("daemon")
	if err != nil {
		t.Skip("there is no group daemon")
	}
	named := h.Declare("file", hosttest.Arguments{"path": "f", "group": "daemon"})
	numbered := func(id int) *spec.Vertex {
		v := h.Declare("file", hosttest.Arguments{"path": "f", "group": id})
		v.Address = "file.numbered"
		return v
	}
	h.Write("f", "", 0o644)
	h.Apply(named, numbered(id))
	h.ExpectEvent(h.Try(named, numbered(id+1)), event.Failed, "disagree about its group")
	h.ExpectOnly("", h.Try(named, numbered(id)))
}

// A host adds this package's helpers.
type host struct{ *hosttest.Host }

func newHost(t testing.TB) *host { return &host{hosttest.New(t, file.Kinds())} }
