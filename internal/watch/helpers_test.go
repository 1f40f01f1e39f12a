package watch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A recorder keeps what it is told.
type recorder[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *recorder[T]) Notify(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
}

func (r *recorder[T]) take() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	items := r.items
	r.items = nil
	return items
}

type listenerFunc func(Notice)

func (f listenerFunc) Notify(n Notice) { f(n) }

// A fixture is a watcher and a directory, in which relative names start.
type fixture struct {
	testing.TB
	*Watcher
	dir      string
	warnings recorder[string]
	probes   []*probe
}

// A probe is a watch and the notices it got.
type probe struct {
	*Watch
	recorder[Notice]
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{TB: t}
	var err error
	f.dir, err = filepath.EvalSymlinks(t.TempDir())
	f.must(err)
	f.Watcher = New(Options{Warn: f.warnings.Notify, PollInterval: 2 * time.Millisecond})
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.dir, name)
}

func (f *fixture) watch(name string, scope Scope) *probe {
	p := &probe{}
	p.Watch = f.Add(f.path(name), scope, p)
	f.probes = append(f.probes, p)
	return p
}

// sh changes files in the way that people do.
func (f *fixture) sh(script string) {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v: %s", script, err, output)
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// flush returns once every earlier event has been delivered, as they are in order.
// The second round outlasts whatever was in progress when the first was added.
func (f *fixture) flush() {
	f.Helper()
	for range 2 {
		marker, err := os.CreateTemp(filepath.Dir(f.dir), "marker")
		f.must(err)
		f.must(marker.Close())
		var notices recorder[Notice]
		h := f.Add(marker.Name(), Entry, &notices)
		f.must(os.Remove(marker.Name()))
		f.eventually("the marker", func() bool { return f.isMissing(h) && len(notices.take()) > 0 })
		h.Close()
	}
}

func (f *fixture) isMissing(h *Watch) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return h.route.end == nil || h.route.end.kind == missing
}

// after runs script once all is quiet, so that later notices are its doing.
func (f *fixture) after(script string) *fixture {
	f.Helper()
	f.flush()
	for _, p := range f.probes {
		p.take()
	}
	f.sh(script)
	return f
}

// expect waits for a notice of a change to each of names, or else to p's own path.
func (f *fixture) expect(p *probe, names ...string) *fixture {
	f.Helper()
	if len(names) == 0 {
		names = []string{p.path}
	}
	var got []Notice
	for _, name := range names {
		f.eventually("a notice of "+name, func() bool {
			got = append(got, p.take()...)
			return slices.Contains(got, Notice{Path: f.path(name)})
		})
	}
	return f
}

func (f *fixture) expectNothing(p *probe) *fixture {
	f.Helper()
	f.flush()
	if got := p.take(); len(got) > 0 {
		f.Fatalf("%s got %v", p.path, got)
	}
	return f
}

func (f *fixture) expectTick(p *probe) {
	f.Helper()
	f.eventually("a tick", func() bool { return slices.Contains(p.take(), Notice{Path: p.path, Poll: true}) })
}

func (f *fixture) expectOneWarning(part string) {
	f.Helper()
	if got := f.warnings.take(); len(got) != 1 || !strings.Contains(got[0], part) {
		f.Fatalf("warnings %q, want one with %q", got, part)
	}
}

func (f *fixture) expectNoPolling() {
	f.Helper()
	f.flush()
	if got := f.warnings.take(); f.polling() || len(got) > 0 {
		f.Fatalf("polling is %v, with warnings %q", f.polling(), got)
	}
}

// stall keeps the watcher's loop inside a listener until resume is called.
func (f *fixture) stall() (resume func()) {
	stalled, resumed := make(chan struct{}), make(chan struct{})
	h := f.Add(f.path("stall"), Entry, listenerFunc(func(Notice) {
		close(stalled)
		<-resumed
	}))
	resume = sync.OnceFunc(func() { close(resumed) })
	f.Cleanup(resume)
	f.must(os.Mkdir(f.path("stall"), 0o700))
	<-stalled
	h.Close()
	return resume
}

func (f *fixture) polling() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.isPolling()
}

// kernelWatches counts the watches at or below the fixture's directory.
func (f *fixture) kernelWatches() (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, path := range f.kernel.instance.WatchList() {
		if strings.HasPrefix(path, f.dir) {
			count++
		}
	}
	return count
}

// expectEmpty closes every probe, and checks that nothing is left of them.
func (f *fixture) expectEmpty() {
	f.Helper()
	for _, p := range f.probes {
		p.Close()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	left := len(f.unwatched) + len(f.polled) + len(f.kernel.byID) + len(f.kernel.byPath)
	var watched []string
	if f.kernel.instance != nil {
		watched = f.kernel.instance.WatchList()
	}
	if f.root != nil || left > 0 || len(watched) > 0 {
		f.Fatalf("left behind: root %v, %d records, kernel watches %q", f.root != nil, left, watched)
	}
}

// inPrivateNamespace reports whether the test is in user and mount namespaces of
// its own. If not, it runs the test again in such, and the caller should return.
func inPrivateNamespace(t *testing.T) bool { return inPrivateNamespaceAs(t, 0) }

// inPrivateNamespaceAs gives the test a user id there. Any but 0 has no privileges.
func inPrivateNamespaceAs(t *testing.T, uid int) bool {
	const marker = "WATCH_TEST_NAMESPACE"
	if os.Getenv(marker) != "" {
		return true
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		t.Skipf("needs a private user and mount namespace: %v", err)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if strings.Contains(string(output), "--- SKIP") {
		t.Skipf("%s", output)
	}
	return false
}
