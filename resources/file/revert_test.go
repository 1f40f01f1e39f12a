package file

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
)

func TestStoredFormat(t *testing.T) {
	h := newHost(t)
	h.write("d/caf\xe9 100%", "text", 0o640)
	h.must(os.Symlink("../\xff", h.path("d/link")))
	h.must(os.Chmod(h.path("d"), 0o700))
	h.apply(
		h.declare("directory", arguments{"path": "d", "mode": "0750", "purge": true}),
		h.declare("file", arguments{"path": "new/f"}),
	)
	ids := fmt.Sprintf(`"uid":%d,"gid":%d`, os.Geteuid(), os.Getegid())
	got, want := h.stored(journal.Things), map[string]string{
		"path=d\x00mode":                  `{"state":{"type":"directory","mode":"0700"}}`,
		"path=d/caf\xe9 100%\x00":         `{"state":{"type":"file","mode":"0640",` + ids + `,"size":4},"inline":true}`,
		"path=d/caf\xe9 100%\x00\x00memo": `{"state":{"rewritten":true}}`,
		"path=d/link\x00":                 `{"state":{"type":"link",` + ids + `,"target":"../%FF"}}`,
		"path=d/link\x00\x00memo":         `{"state":{"rewritten":true}}`,
		"path=new\x00":                    `{"state":{"type":"absent"}}`,
		"path=new/f\x00":                  `{"state":{"type":"absent"}}`,
		"path=new/f\x00\x00memo":          `{"state":{"rewritten":true,"sha256":"` + fingerprint("") + `"}}`,
	}
	if labelled := strings.Contains(fmt.Sprint(got), "selinux"); !labelled && !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	h.revert()
	h.expect(snapshot{"d": "0700/", "d/caf\xe9 100%": "0640 text", "d/link": "-> ../\xff"})
}

func TestRepairsJournalNothing(t *testing.T) {
	h := newHost(t)
	v := h.declare("file", arguments{"path": "f", "content": "ours", "mode": "0644"})
	h.apply(v)
	originals, touched := h.stored(journal.Things), h.stored(journal.Touched)
	for _, drift := range []func(){
		func() { h.write("f", "edit", 0o644) },
		func() { h.write("f", "ours", 0o666) },
		func() { h.must(os.Remove(h.path("f"))) },
	} {
		drift()
		h.apply(v)
		h.expect(snapshot{"f": "0644 ours"})
	}
	if !maps.Equal(originals, h.stored(journal.Things)) || !maps.Equal(touched, h.stored(journal.Touched)) {
		t.Errorf("the journal now holds %q and %q", h.stored(journal.Things), h.stored(journal.Touched))
	}
}

func TestRevertOfModeLeavesContent(t *testing.T) {
	h := newHost(t)
	h.write("f", "old", 0o600)
	h.apply(h.declare("file", arguments{"path": "f", "mode": "0644"}))
	if copied := h.stored(journal.Contents); len(copied) > 0 {
		t.Errorf("content was saved: %q", copied)
	}
	h.write("f", "theirs", 0o644)
	h.revert()
	h.expect(snapshot{"f": "0600 theirs"})
}

func TestRevertOfContentLeavesMode(t *testing.T) {
	h := newHost(t)
	h.write("f", "old", 0o644)
	h.apply(h.declare("file", arguments{"path": "f", "content": "new"}))
	h.must(os.Chmod(h.path("f"), 0o600))
	h.revert()
	h.expect(snapshot{"f": "0600 old"})
}

func TestRevertAfterEdits(t *testing.T) {
	type block struct {
		kind  string
		given arguments
	}
	var (
		chmod   = block{"file", arguments{"path": "p", "mode": "0666"}}
		rewrite = block{"file", arguments{"path": "p", "content": "new"}}
		remove  = block{"file", arguments{"path": "p", "state": "absent"}}
		link    = block{"symlink", arguments{"path": "p", "target": "source"}}
		mirror  = block{"directory", arguments{"path": "p", "source": "source"}}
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
			h.write("p", strings.Repeat("old", smallContent), 0o600)
			h.write("source/sub/f", "mirrored", 0o644)
			before := h.snapshot()
			for _, b := range blocks {
				h.apply(h.declare(b.kind, b.given))
			}
			h.revert()
			h.expect(before)
		})
	}
}

func TestSiblingsLeaveNoParentBehind(t *testing.T) {
	h := newHost(t)
	var files []*spec.Vertex
	for i := range 3 * smallBatch {
		files = append(files, h.declare("file", arguments{"path": fmt.Sprintf("a/%d/%d/%d", i%2, i%5, i)}))
	}
	h.apply(files...)
	h.revert()
	h.expect(snapshot{})
	if left := h.stored(journal.Things); len(left) > 0 {
		t.Errorf("originals are left: %q", left)
	}
}

func TestForcedRemovalComesBack(t *testing.T) {
	h := newHost(t)
	for i := range 2 * quickEntries {
		h.write(fmt.Sprintf("d/%d/%d", i%7, i), fmt.Sprint(i), 0o640)
	}
	h.must(unix.Mkfifo(h.path("d/fifo"), 0o600))
	h.must(unix.Chmod(h.path("d/0"), 0o1770))
	before := h.snapshot()
	h.apply(h.declare("directory", arguments{"path": "d", "state": "absent", "force": true}))
	h.expect(snapshot{})
	h.revert()
	h.expect(before)
}

func TestOriginalThatCannotReturnIsRescued(t *testing.T) {
	h := newHost(t)
	h.write("p", "old", 0o644)
	h.apply(h.declare("directory", arguments{"path": "p", "force": true}))
	h.write("p/theirs", "", 0o644)
	events := h.tryRevert()
	h.expectEvent(events, event.Reverted, "cannot be put back, and is saved as")
	h.expectEvent(events, event.Warning, "not empty")
	h.expect(snapshot{"p": "0755/", "p/theirs": "0644 "})
}
