package fsedit_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/resources/internal/fsedit"
	"github.com/tend/tend/resources/internal/hosttest"
)

func TestStoredFormat(t *testing.T) {
	h := newHost(t)
	h.Write("d/caf\xe9 100%", "text", 0o640)
	h.Must(os.Symlink("../\xff", h.Path("d/link")))
	h.Must(os.Chmod(h.Path("d"), 0o700))
	h.Apply(
		h.Declare("directory", hosttest.Arguments{"path": "d", "mode": "0750", "purge": true}),
		h.Declare("file", hosttest.Arguments{"path": "new/f"}),
	)
	ids := fmt.Sprintf(`"uid":%d,"gid":%d`, os.Geteuid(), os.Getegid())
	got, want := h.Stored(journal.Things), map[string]string{
		"path=d\x00mode":                  `{"state":{"type":"directory","mode":"0700"}}`,
		"path=d/caf\xe9 100%\x00":         `{"state":{"type":"file","mode":"0640",` + ids + `,"size":4},"inline":true}`,
		"path=d/caf\xe9 100%\x00\x00memo": `{"state":{"rewritten":true}}`,
		"path=d/link\x00":                 `{"state":{"type":"link",` + ids + `,"target":"../%FF"}}`,
		"path=d/link\x00\x00memo":         `{"state":{"rewritten":true}}`,
		"path=new\x00":                    `{"state":{"type":"absent"}}`,
		"path=new/f\x00":                  `{"state":{"type":"absent"}}`,
		"path=new/f\x00\x00memo":          `{"state":{"rewritten":true,"sha256":"` + fsedit.Fingerprint("") + `"}}`,
	}
	if labelled := strings.Contains(fmt.Sprint(got), "selinux"); !labelled && !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	h.Revert()
	h.Expect(hosttest.Snapshot{"d": "0700/", "d/caf\xe9 100%": "0640 text", "d/link": "-> ../\xff"})
}

func TestRepairsJournalNothing(t *testing.T) {
	h := newHost(t)
	v := h.Declare("file", hosttest.Arguments{"path": "f", "content": "ours", "mode": "0644"})
	h.Apply(v)
	originals, touched := h.Stored(journal.Things), h.Stored(journal.Touched)
	for _, drift := range []func(){
		func() { h.Write("f", "edit", 0o644) },
		func() { h.Write("f", "ours", 0o666) },
		func() { h.Must(os.Remove(h.Path("f"))) },
	} {
		drift()
		h.Apply(v)
		h.Expect(hosttest.Snapshot{"f": "0644 ours"})
	}
	if !maps.Equal(originals, h.Stored(journal.Things)) || !maps.Equal(touched, h.Stored(journal.Touched)) {
		t.Errorf("the journal now holds %q and %q", h.Stored(journal.Things), h.Stored(journal.Touched))
	}
}

func TestRevertOfModeLeavesContent(t *testing.T) {
	h := newHost(t)
	h.Write("f", "old", 0o600)
	h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "mode": "0644"}))
	if copied := h.Stored(journal.Contents); len(copied) > 0 {
		t.Errorf("content was saved: %q", copied)
	}
	h.Write("f", "theirs", 0o644)
	h.Revert()
	h.Expect(hosttest.Snapshot{"f": "0600 theirs"})
}

func TestRevertOfContentLeavesMode(t *testing.T) {
	h := newHost(t)
	h.Write("f", "old", 0o644)
	h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "content": "new"}))
	h.Must(os.Chmod(h.Path("f"), 0o600))
	h.Revert()
	h.Expect(hosttest.Snapshot{"f": "0600 old"})
}

func TestRevertAfterEdits(t *testing.T) {
	type block struct {
		kind  string
		given hosttest.Arguments
	}
	var (
		chmod   = block{"file", hosttest.Arguments{"path": "p", "mode": "0666"}}
		rewrite = block{"file", hosttest.Arguments{"path": "p", "content": "new"}}
		remove  = block{"file", hosttest.Arguments{"path": "p", "state": "absent"}}
		link    = block{"symlink", hosttest.Arguments{"path": "p", "target": "source"}}
		mirror  = block{"directory", hosttest.Arguments{"path": "p", "source": "source"}}
	)
	for name, blocks := range map[string][]block{
		"mode, then content":   {chmod, rewrite},
		"content, then mode":   {rewrite, chmod, rewrite},
		"removed, made again":  {remove, rewrite, chmod},
		"through other kinds":  {rewrite, link, mirror},
		"a link, then a file":  {chmod, link, rewrite},
		"a directory, at once": {remove, mirror},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.Write("p", strings.Repeat("old", fsedit.SmallContent), 0o600)
			h.Write("source/sub/f", "mirrored", 0o644)
			before := h.Snapshot()
			for _, b := range blocks {
				h.Apply(h.Declare(b.kind, b.given))
			}
			h.Revert()
			h.Expect(before)
		})
	}
}

func TestSiblingsLeaveNoParentBehind(t *testing.T) {
	h := newHost(t)
	var files []*spec.Vertex
	for i := range 3 * fsedit.SmallBatch {
		files = append(files, h.Declare("file", hosttest.Arguments{"path": fmt.Sprintf("a/%d/%d/%d", i%2, i%5, i)}))
	}
	h.Apply(files...)
	h.Revert()
	h.Expect(hosttest.Snapshot{})
	if left := h.Stored(journal.Things); len(left) > 0 {
		t.Errorf("originals are left: %q", left)
	}
}

func TestForcedRemovalComesBack(t *testing.T) {
	h := newHost(t)
	for i := range 2 * fsedit.QuickEntries {
		h.Write(fmt.Sprintf("d/%d/%d", i%7, i), fmt.Sprint(i), 0o640)
	}
	h.Must(unix.Mkfifo(h.Path("d/fifo"), 0o600))
	h.Must(unix.Chmod(h.Path("d/0"), 0o1770))
	before := h.Snapshot()
	h.Apply(h.Declare("directory", hosttest.Arguments{"path": "d", "state": "absent", "force": true}))
	h.Expect(hosttest.Snapshot{})
	h.Revert()
	h.Expect(before)
}

func TestOriginalThatCannotReturnIsRescued(t *testing.T) {
	h := newHost(t)
	h.Write("p", "old", 0o644)
	h.Apply(h.Declare("directory", hosttest.Arguments{"path": "p", "force": true}))
	h.Write("p/theirs", "", 0o644)
	events := h.TryRevert()
	h.ExpectEvent(events, event.Reverted, "cannot be put back, and is saved as")
	h.ExpectEvent(events, event.Warning, "not empty")
	h.Expect(hosttest.Snapshot{"p": "0755/", "p/theirs": "0644 "})
}
