package watch

import (
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fsnotify/fsnotify"
	"pgregory.net/rapid"
)

func TestOverflowNotifiesEverything(t *testing.T) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	capacity, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || capacity > 1<<17 {
		t.Skipf("cannot fill a queue of %q events", text)
	}
	f := newFixture(t)
	f.sh("mkdir d noise; touch noise/0 noise/1")
	untouched, moved := f.watch("noise/untouched", Entry), f.watch("d/f", Entry)
	resume := f.stall()
	const readAhead = 4096
	for i := range capacity + readAhead {
		f.must(os.Chmod(f.path("noise/"+strconv.Itoa(i%2)), 0o600)) // equal events in a row would merge
	}
	f.sh("mv d old; mkdir d")
	resume()
	f.expect(untouched).expect(moved)
	f.after("touch d/f").expect(moved)
	f.expectEmpty()
}

func TestAddMeetsADirectoryWhoseEventsAreStillQueued(t *testing.T) {
	for name, script := range map[string]string{
		"moved":               "mv old new",
		"inode number reused": "rmdir old; mkdir new",
		"moved, then deleted": "mv old gone; rmdir gone; mkdir new", // fsnotify sends an error under its lock
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sh("mkdir old")
			f.watch("old/f", Entry)
			resume := f.stall()
			f.sh(script)
			p := f.watch("new/f", Entry)
			resume()
			f.after("touch new/f").expect(p).expectNoPolling()
			f.expectEmpty()
		})
	}
}

func TestADirectoryIsSwappedJustBeforeItIsWatched(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir d other")
	swap := sync.OnceFunc(func() { f.sh("mv d old; mv other d") })
	f.kernel.addWatch = func(instance *fsnotify.Watcher, path string) error {
		if path == f.path("d") {
			swap()
		}
		return instance.Add(path)
	}
	p, old := f.watch("d/f", Entry), f.watch("old/f", Entry)
	f.after("touch d/f").expect(p).expectNothing(old)
	f.after("touch old/f").expect(old).expectNothing(p).expectNoPolling()
	f.expectEmpty()
}

func TestListenersMayShareALockWithCallers(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir d; touch a; ln a b")
	var engine sync.Mutex
	listener := listenerFunc(func(Notice) {
		engine.Lock()
		defer engine.Unlock()
		f.Add(f.path("d/from-listener"), Entry, listenerFunc(func(Notice) {})).Close()
	})
	var callers sync.WaitGroup
	for _, name := range []string{"a", "b", "d", "d/f"} {
		callers.Go(func() {
			for range 50 {
				engine.Lock()
				h := f.Add(f.path(name), Tree, listener)
				engine.Unlock()
				_ = os.Chmod(f.path(name), 0o700)
				engine.Lock()
				h.Close()
				engine.Unlock()
			}
		})
	}
	callers.Wait()
	f.flush()
	f.expectEmpty()
}

func TestEverythingIsHarmlessAfterClose(t *testing.T) {
	New(Options{}).Close()
	f := newFixture(t)
	before := f.watch("f", Entry)
	f.Close()
	f.watch("f", Entry).Close()
	before.Close()
	before.Close()
}

// view describes all that a scope covers.
func view(path string, scope Scope) string {
	var text strings.Builder
	if scope == Entry {
		describe(&text, path)
		return text.String()
	}
	content, _ := os.ReadFile(path)
	text.Write(content)
	if scope >= Children {
		_ = fs.WalkDir(os.DirFS(path), ".", func(name string, item fs.DirEntry, err error) error {
			if err != nil || name == "." {
				return nil
			}
			text.WriteString(name)
			describe(&text, path+"/"+name)
			if scope == Children && item.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return text.String()
}

func describe(text *strings.Builder, path string) {
	if info, err := os.Lstat(path); err == nil {
		detail, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			detail = string(content)
		}
		fmt.Fprintf(text, "(%v %s)", info.Mode(), detail)
	}
}

// A mirror is a listener that looks again at every notice, as the engine does.
type mirror struct {
	path  string
	scope Scope
	mu    sync.Mutex
	seen  string
}

func (m *mirror) Notify(Notice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = view(m.path, m.scope)
}

func (m *mirror) isCurrent() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.seen == view(m.path, m.scope)
}

var randomName = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3).Draw(t, "parts"), "/")
})

var writes atomic.Int64

// changeAtRandom ignores failures, as most random changes make no sense.
func changeAtRandom(t *rapid.T, dir string) {
	path, other := dir+"/"+randomName.Draw(t, "path"), randomName.Draw(t, "other")
	switch rapid.SampledFrom([]string{"mkdir", "write", "remove", "rename", "relative", "absolute"}).Draw(t, "change") {
	case "mkdir":
		_ = os.MkdirAll(path, 0o700)
	case "write":
		_ = os.WriteFile(path, fmt.Append(nil, writes.Add(1)), 0o600)
	case "remove":
		_ = os.RemoveAll(path)
	case "rename":
		_ = os.Rename(path, dir+"/"+other)
	case "relative":
		_ = os.Symlink(other, path)
	case "absolute":
		_ = os.Symlink(dir+"/"+other, path)
	}
}

func TestNoChangeIsEverMissed(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(f.dir, "")
		f.must(err)
		mirrors := map[*mirror]*Watch{}
		for range 60 {
			if rapid.IntRange(0, 4).Draw(t, "step") > 0 {
				changeAtRandom(t, dir)
				continue
			}
			m := &mirror{path: dir + "/" + randomName.Draw(t, "watched"), scope: Scope(rapid.IntRange(0, 3).Draw(t, "scope"))}
			h := f.Add(m.path, m.scope, m)
			m.Notify(Notice{})
			if rapid.Bool().Draw(t, "closed at once") {
				h.Close()
			} else {
				mirrors[m] = h
			}
		}
		// Changes to a settled watcher show whether the burst cost it a kernel watch.
		for range 10 {
			for m := range mirrors {
				f.eventually(fmt.Sprintf("%s in scope %d", m.path, m.scope), m.isCurrent)
			}
			changeAtRandom(t, dir)
		}
		for _, h := range mirrors {
			h.Close()
		}
		f.expectEmpty()
	})
}
