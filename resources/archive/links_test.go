package archive

import (
	"archive/tar"
	"fmt"
	"maps"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/resources/internal/hosttest"
)

const threeNames = "echo one >a; ln a b; mkdir d; ln a d/c; mkfifo pipe; ln -s a link; ln -P link link2"

// pack makes a version of the archive from a script, and has tar unpack it in want.
func (h *host) pack(script string) {
	h.Helper()
	h.needGNUTar()
	h.shell("", "rm -rf src want; mkdir src want; (cd src;"+script+"); tar -C src -cf a .;"+untar)
}

func (h *host) unpacked() *spec.Vertex {
	return h.Declare("archive", hosttest.Arguments{"source": "a", "path": "got"})
}

func (h *host) program(verify string) string {
	return fmt.Sprintf(`
		resource "archive" "it" {
		  source = %q
		  path   = %q
		  lifecycle {
		    verify = %q
		  }
		}`, h.Path("a"), h.Path("got"), verify)
}

func (h *host) expectUnpacked(want hosttest.Snapshot) {
	h.Helper()
	got := h.below("got")
	if !maps.Equal(got, want) {
		h.Fatalf("got %q\nwant %q", got, want)
	}
}

func TestHardLinksAndFIFOsAreRepaired(t *testing.T) {
	for _, drift := range []string{
		"rm a", "rm b", "echo two >b", "rm a; echo two >a", "rm b; cp a b", "rm a; cp b a", "chmod 600 b", "rm -r d",
		"rm pipe", "chmod 600 pipe", "rm pipe; : >pipe", "rm link", "rm link2; ln -s a link2", "rm b; ln -s a b",
	} {
		t.Run(drift, func(t *testing.T) {
			h := newHost(t)
			h.pack(threeNames)
			h.Apply(h.unpacked())
			h.shell("", "cd got;"+drift)
			h.Apply(h.unpacked())
			h.expectUnpacked(h.below("want"))
		})
	}
}

func TestVersionsWithHardLinksAndFIFOs(t *testing.T) {
	versions := []string{
		threeNames,
		"echo two >a; ln a b; mkdir d; ln a d/c; : >pipe",
		"echo one >a; cp a b; chmod 600 b; mkdir pipe",
		"echo one >a; cp a b; mkdir d; ln b d/c; ln -s a link; ln -s a link2",
		"mkfifo a; echo one >b; chmod 755 b; ln b z",
	}
	for i, from := range versions {
		for j, to := range versions {
			if i == j {
				continue
			}
			t.Run(fmt.Sprint(i, " to ", j), func(t *testing.T) {
				t.Parallel()
				h := newHost(t)
				m := hosttest.NewMachine(t, Kinds)
				h.pack(from)
				m.Do(agent.Apply, h.program("true"), "1 changes, 0 failures")
				before := h.below("want")
				h.pack(to)
				m.Do(agent.Apply, h.program("false"), "verify")
				h.expectUnpacked(before)
				m.Do(agent.Apply, h.program("true"), "1 changes, 0 failures")
				m.Do(agent.Apply, h.program("true"), "0 changes, 0 failures")
				h.expectUnpacked(h.below("want"))
				m.Do(agent.Revert, h.program("true"), "1 changes, 0 failures")
				h.shell("", "test ! -e got")
			})
		}
	}
}

func TestRevertSeparatesCopiesThatWereLinked(t *testing.T) {
	h := newHost(t)
	h.pack(threeNames)
	h.Write("got/a", "one\n", 0o640)
	h.Write("got/b", "one\n", 0o600)
	before := h.below("got")
	h.Apply(h.unpacked())
	h.expectUnpacked(h.below("want"))
	h.Revert()
	h.expectUnpacked(before)
}

func TestNameThatAnotherHoldsIsACopy(t *testing.T) {
	type block struct {
		kind  string
		given hosttest.Arguments
	}
	const plain, private = "0644 one\n", "0600 one\n"
	for name, test := range map[string]struct {
		others  []block
		a, b, c string
	}{
		"mode of the first": {[]block{{"file", hosttest.Arguments{"path": "got/a", "mode": "0600"}}}, private, plain, "= b"},
		"mode of a later":   {[]block{{"file", hosttest.Arguments{"path": "got/b", "mode": "0600"}}}, plain, private, "= a"},
		"content":           {[]block{{"file", hosttest.Arguments{"path": "got/b", "content": "one\n", "mode": "0600"}}}, plain, private, "= a"},
		"line":              {[]block{{"line", hosttest.Arguments{"path": "got/a", "line": "two"}}}, plain + "two\n", plain, "= b"},
		"recurse":           {[]block{{"directory", hosttest.Arguments{"path": "got/d", "mode": "0600", "recurse": true}}}, plain, "= a", private},
		"content of two": {[]block{
			{"file", hosttest.Arguments{"path": "got/a", "content": "one\n", "mode": "0600"}},
			{"file", hosttest.Arguments{"path": "got/b", "content": "one\n", "mode": "0640"}},
		}, private, "0640 one\n", plain},
	} {
		for _, linkedFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", linkedFirst), func(t *testing.T) {
				h := newHost(t)
				h.pack("echo one >a; ln a b; mkdir d; ln a d/c")
				if linkedFirst {
					h.Apply(h.unpacked())
				}
				all := []*spec.Vertex{h.unpacked()}
				for _, other := range test.others {
					all = append(all, h.Declare(other.kind, other.given))
				}
				h.Apply(all...)
				h.expectUnpacked(hosttest.Snapshot{"a": test.a, "b": test.b, "d": h.below("got")["d"], "d/c": test.c})
				h.Revert()
				h.shell("", "test ! -e got")
			})
		}
	}
}

func TestNothingIsLinkedToWhatChangedAfterTheCheck(t *testing.T) {
	for _, change := range []string{"echo bad >a", "rm a; ln -s ../a a", "rm a", "chmod 666 a", "rm a; mkdir a"} {
		h := newHost(t)
		h.pack("echo one >a; ln a b")
		h.Write("got/a", "one\n", 0o644)
		h.ExpectOnly(event.Changed, h.Try(hosttest.Meanwhile(h.unpacked(), "cd "+h.Path("got")+";"+change)))
		got := h.below("got")["b"]
		if got != "0644 one\n" {
			t.Errorf("after %q, b is %q", change, got)
		}
	}
}

func TestCopyWithOtherAttributesIsNotLinked(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"owner":              func(path string) error { return os.Chown(path, 4242, -1) },
		"extended attribute": func(path string) error { return unix.Setxattr(path, "user.note", []byte("kept"), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.pack("echo one >a; ln a b")
			h.Write("got/b", "one\n", 0o644)
			err := change(h.Path("got/b"))
			if err != nil {
				t.Skipf("the %s cannot be set: %v", name, err)
			}
			h.Apply(h.unpacked())
			h.expectUnpacked(hosttest.Snapshot{"a": "0644 one\n", "b": "0644 one\n"})
		})
	}
}

func TestHardLinkInALaterBatch(t *testing.T) {
	h := newHost(t)
	links := make([]tar.Header, 4096+1) // one more than a change takes
	for i := range links {
		links[i] = tar.Header{Name: fmt.Sprint("link", i), Typeflag: tar.TypeLink, Linkname: "good"}
	}
	h.Write("a", h.tarOf(links...), 0o644)
	h.Apply(h.unpacked())
	var found syscall.Stat_t
	err := syscall.Stat(h.Path("got/good"), &found)
	h.Must(err)
	if int(found.Nlink) != len(links)+1 {
		t.Errorf("the file has %d names, want %d", found.Nlink, len(links)+1)
	}
}

func TestHardLinkAcrossAMountIsACopy(t *testing.T) {
	for name, mount := range map[string]string{
		"another filesystem": "mount -t tmpfs none got/d",
		"the same":           "mount --bind got/d got/d",
		"a file":             ": >got/d/c; mount --bind got/d/c got/d/c",
	} {
		t.Run(name, func(t *testing.T) {
			hosttest.InSandbox(t, Kinds, func(hosttest.Machine) {
				h := newHost(t)
				h.pack("echo one >a; ln a b; mkdir d; ln a d/c")
				h.shell("mount umount", "mkdir -p got/d;"+mount)
				defer h.shell("", "umount got/d || umount got/d/c")
				h.Apply(h.unpacked())
				h.expectUnpacked(hosttest.Snapshot{"a": "0644 one\n", "b": "= a", "d": h.below("got")["d"], "d/c": "0644 one\n"})
			})
		})
	}
}

func TestRevertLeavesAFIFOThatIsNotItsOwn(t *testing.T) {
	h := newHost(t)
	h.pack(": >empty; mkfifo pipe")
	h.Apply(h.unpacked())
	h.shell("", "rm got/empty; mkfifo got/empty")
	h.ExpectEvent(h.TryRevert(), event.Warning, "it is now a fifo")
	h.expectUnpacked(hosttest.Snapshot{"empty": "0644 special FIFO"})
}
