package watch

import (
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// refuse makes the kernel refuse to watch the named paths, until relent is called.
func (f *fixture) refuse(err error, names ...string) (relent func()) {
	var relented atomic.Bool
	f.kernel.addWatch = func(instance *fsnotify.Watcher, path string) error {
		if !relented.Load() && slices.ContainsFunc(names, func(name string) bool { return f.path(name) == path }) {
			return err
		}
		return instance.Add(path)
	}
	return func() { relented.Store(true) }
}

func (f *fixture) awaitEvents() {
	f.Helper()
	f.eventually("polling to stop", func() bool { return !f.polling() })
}

func TestPollingStandsInForARefusedWatch(t *testing.T) {
	for errno, warning := range map[unix.Errno]string{
		unix.ENOSPC: "fs.inotify.max_user_watches",
		unix.EACCES: "permission denied",
	} {
		f := newFixture(t)
		f.sh("mkdir a b fine")
		relent := f.refuse(errno, "a", "b")
		a, b, fine := f.watch("a/f", Target), f.watch("b", Children), f.watch("fine/f", Entry)
		f.expectTick(a)
		f.expectTick(b)
		f.after("touch a/f; chmod 700 b").expect(a).expect(b)
		f.after("echo more >>a/f").expect(a)
		f.after("ln -s g a/link; mv a/link a/f").expect(a)
		f.after("touch a/g").expect(a).expectNothing(fine)
		f.expectOneWarning(warning)

		relent()
		f.awaitEvents()
		f.after("echo >a/g; touch b/f").expect(a).expect(b, "b/f")
		f.expectEmpty()
	}
}

func TestAnUnchangedFileGetsOnlyTicks(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir d; touch d/f")
	f.refuse(unix.ENOSPC, "d")
	p := f.watch("d/f", Entry)
	var got []Notice
	f.eventually("three ticks", func() bool {
		got = append(got, p.take()...)
		return len(got) >= 3
	})
	if slices.Contains(got, Notice{Path: p.path}) {
		t.Fatalf("got %v", got)
	}
	p.Close()
	f.awaitEvents()
}

func TestPollingStandsInForAMissingInstance(t *testing.T) {
	f := newFixture(t)
	var available atomic.Bool
	f.kernel.newInstance = func() (*fsnotify.Watcher, error) {
		if !available.Load() {
			return nil, unix.EMFILE
		}
		return fsnotify.NewWatcher()
	}
	p := f.watch("a/b/f", Entry)
	f.expectTick(p)
	f.sh("mkdir -p a/b; touch a/b/f")
	f.expect(p).expectOneWarning("fs.inotify.max_user_instances")

	available.Store(true)
	f.awaitEvents()
	f.after("rm a/b/f").expect(p)
	f.expectEmpty()
}

func TestAnUnreadableFarAncestorNeedsNoPolling(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p home/user")
	f.refuse(unix.EACCES, "home")
	p := f.watch("home/user/f", Entry)
	f.expectNoPolling()
	f.after("touch home/user/f").expect(p)

	f.after("mv home/user home/away").expect(p)
	f.expectTick(p)
	f.sh("mkdir home/user")
	f.awaitEvents()
	f.after("touch home/user/f").expect(p)
	f.expectEmpty()
}

func TestATreePollsWhileAPartOfItIsUnwatched(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir t")
	relent := f.refuse(unix.ENOSPC, "t/a/b")
	p := f.watch("t", Tree)
	f.expectNoPolling()
	f.sh("mkdir -p t/a/b/c")
	f.expectTick(p)
	f.sh("rm -r t/a/b")
	f.awaitEvents()
	f.sh("mkdir -p t/a/b/c")
	f.expectTick(p)

	relent()
	f.awaitEvents()
	f.after("touch t/a/b/c/f").expect(p, "t/a/b/c/f").expectOneWarning("t/a/b")
	f.expectEmpty()
}

func TestASilentFilesystemIsPolledButStillWatched(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p nfs/local")
	f.kernel.checkEvents = func(path string) error {
		if path == f.path("nfs") {
			return silentError("NFS")
		}
		return nil
	}
	f.watch("nfs/local/f", Entry)
	f.expectNoPolling()

	p := f.watch("nfs", Children)
	f.expectTick(p)
	f.after("touch nfs/f").expect(p, "nfs/f").expectOneWarning("NFS does not report changes")
	f.expectEmpty()
}

func TestProcIsPolled(t *testing.T) {
	f := newFixture(t)
	f.expectTick(f.watch("/proc/self/status", Target))
	f.expectTick(f.watch("/proc/uptime", Entry))
	f.expectOneWarning("proc does not report changes")
	f.expectEmpty()
}

func TestADirectoryWithoutPermissionsIsPolled(t *testing.T) {
	if os.Geteuid() == 0 && !inPrivateNamespaceAs(t, 1000) { // root can read any directory
		return
	}
	f := newFixture(t)
	f.sh("mkdir -p closed t/listable/sub; chmod 0 closed; chmod 400 t/listable")
	file, tree := f.watch("closed/f", Entry), f.watch("t", Tree)
	f.expectTick(file)
	f.expectTick(tree)
	f.sh("chmod 700 closed t/listable")
	f.awaitEvents()
	f.after("touch closed/f t/listable/sub/f").expect(file).expect(tree, "t/listable/sub/f")
	f.expectOneWarning("permission denied")
	f.expectEmpty()
}
