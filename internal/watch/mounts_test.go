package watch

import (
	"testing"

	"golang.org/x/sys/unix"
)

func (f *fixture) mount(source, target, filesystem string, flags uintptr) {
	if err := unix.Mount(source, f.path(target), filesystem, flags, ""); err != nil {
		f.Skipf("cannot mount: %v", err)
	}
	f.Cleanup(func() { _ = unix.Unmount(f.path(target), unix.MNT_DETACH) })
}

func (f *fixture) bind(source, target string) { f.mount(f.path(source), target, "", unix.MS_BIND) }

func TestOneDirectoryIsMountedTwice(t *testing.T) {
	if !inPrivateNamespace(t) {
		return
	}
	f := newFixture(t)
	f.sh("mkdir a b")
	f.bind("a", "b")
	a, b, tree := f.watch("a/f", Entry), f.watch("b/f", Entry), f.watch("b", Tree)
	f.after("touch a/f").expect(a).expect(b).expect(tree, "b/f")
	f.after("mkdir a/sub").expect(tree, "b/sub")
	a.Close()
	f.after("echo >a/f; touch a/sub/f").expect(b).expect(tree, "b/sub/f")
	f.after("mv a moved")
	f.after("echo >moved/f").expect(b)
	f.expectEmpty()
}

func TestABindMountedFileIsWrittenFromOutside(t *testing.T) {
	if !inPrivateNamespace(t) {
		return
	}
	f := newFixture(t)
	f.sh("mkdir host etc; touch host/hosts etc/hosts")
	f.bind("host/hosts", "etc/hosts")
	p := f.watch("etc/hosts", Entry)
	f.after("echo >host/hosts").expect(p)
	f.after("chmod 600 etc/hosts").expect(p)
	f.expectEmpty()
}

func TestAFilesystemIsMountedAndUnmountedAbove(t *testing.T) {
	if !inPrivateNamespace(t) {
		return
	}
	f := newFixture(t)
	f.sh("mkdir data other")
	p, point, other := f.watch("data/f", Entry), f.watch("data", Entry), f.watch("other/f", Entry)
	for range 2 {
		f.after("true").mount("tmpfs", "data", "tmpfs", 0)
		f.expect(p).expect(point).expectNothing(other)
		f.after("touch data/f; chmod 700 data").expect(p).expect(point)

		f.after("true").must(unix.Unmount(f.path("data"), 0))
		f.expect(p)
		f.after("touch data/f").expect(p)
	}
	f.expectEmpty()
}
