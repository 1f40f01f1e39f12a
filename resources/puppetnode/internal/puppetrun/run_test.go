package puppetrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/resources/internal/puppettest"
)

type host struct {
	*puppettest.Puppet
	t *testing.T
}

func newHost(t *testing.T) host {
	t.Parallel()
	return host{puppettest.New(t), t}
}

func (h host) locks() locks {
	return locks{h.Path("state/agent_catalog_run.lock"), h.Path("state/agent_disabled.lock")}
}

// try is Run, less the start of Puppet that finds the locks.
func (h host) try(ctx context.Context, r Request) (Outcome, error) {
	r.Program, r.Manifest = h.Program, strings.ReplaceAll(r.Manifest, "DIR", h.Dir)
	return r.runUnder(ctx, h.locks())
}

func (h host) expect(r Request, status Status, parts ...string) Outcome {
	h.t.Helper()
	v, err := h.try(h.t.Context(), r)
	if err != nil {
		h.t.Fatal(err)
	}
	expect(h.t, v, status, parts...)
	return v
}

func expect(t *testing.T, v Outcome, status Status, parts ...string) {
	t.Helper()
	if v.Status != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(fmt.Sprint(v), part) }) {
		t.Fatalf("got %+v, want %s with %q", v, status, parts)
	}
}

const makesFile = "file { 'DIR/made': content => 'yes' }\n"

// blocks hangs, with a child that has lost its parent.
const blocks = `exec { 'block': provider => shell, path => '/usr/bin:/bin', command =>
  '(sleep 600 & echo $! >>DIR/pids); echo $$ >>DIR/pids; sleep 600' }`

func TestChangesThenSyntaxError(t *testing.T) {
	h := newHost(t)
	h.Write("modules/greet/manifests/init.pp", fmt.Sprintf(`class greet { file { '%s': content => upcase($environment) } }`, h.Path("made")))
	h.Write("code/environments/staging/manifests/site.pp", "")
	h.Write("state/agent_catalog_run.lock", fmt.Sprint(os.Getpid())) // stale: its id is now a stranger's
	var percents []int
	v, err := Run(t.Context(), Request{
		Program: h.Program, Manifest: "\ufeffinclude greet\r\ninclude stdlib", Environment: "staging", ModulePath: []string{h.Path("modules")},
		Progress: func(percent int) { percents = append(percents, percent) },
	})
	if err != nil || v.Status != Ready || v.Changed != 1 || v.Transaction == "" || h.Read("made") != "STAGING" {
		t.Fatalf("got %+v, %v and %q", v, err, h.Read("made"))
	}
	if len(percents) < 5 || percents[0] != 0 || !slices.IsSorted(percents) || slices.Max(percents) > 99 {
		t.Errorf("the progress was %v", percents)
	}
	if h.Read("state/agent_catalog_run.lock") != "" {
		t.Error("the lock was left")
	}
	if v := h.expect(Request{Manifest: "\nfile { 'x' content }"}, Error, "Syntax error", "file: manifest.pp, line: 2"); v.Transaction != "" {
		t.Errorf("it has the older run's report: %+v", v)
	}
}

func TestFailureAndChange(t *testing.T) {
	v := newHost(t).expect(Request{Manifest: makesFile + "exec { '/bin/false': }"}, Error, "1 resource failed")
	if v.Changed != 1 || len(v.Failures) != 1 || v.Failures[0].Resource != "Exec[/bin/false]" || !strings.Contains(v.Failures[0].Message, "returned 1") {
		t.Errorf("got %+v", v)
	}
}

func TestFailedRestart(t *testing.T) {
	newHost(t).expect(Request{Manifest: makesFile + "~> exec { '/bin/false': refreshonly => true }"}, Error, "Exec[/bin/false] Failed to call refresh")
}

func TestNoopWithDrift(t *testing.T) {
	h := newHost(t)
	h.Configure("noop = true")
	h.expect(Request{Manifest: makesFile}, Error, "noop")
	if h.Read("made") != "" {
		t.Error("the noop setting was overridden")
	}
}

func TestTerminatedRunIsNoSuccess(t *testing.T) {
	newHost(t).expect(Request{Manifest: `exec { 'kill -TERM $(cat DIR/starts)': provider => shell, path => '/usr/bin:/bin' }`}, Error, "the run failed")
}

func TestFailureToStartQuotesPuppet(t *testing.T) {
	h := newHost(t)
	h.Write("conf/preload.rb", h.Read("conf/preload.rb")+"ARGV[0] = 'lost'\n")
	const said = "Unknown Puppet subcommand 'lost'"
	h.expect(Request{Manifest: makesFile}, Error, said)
	v, _ := Run(t.Context(), Request{Program: h.Program, Manifest: makesFile})
	expect(t, v, Error, "configuration", said)
}

func TestServerDown(t *testing.T) {
	newHost(t).expect(Request{Server: "127.0.0.1:2"}, Error, "127.0.0.1:2")
}

func TestDisabled(t *testing.T) {
	h := newHost(t)
	if output, err := exec.Command(h.Program, "agent", "--server=127.0.0.1", "--disable", "disk swap").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	h.expect(Request{Server: "127.0.0.1:1"}, Disabled, "disk swap")
	h.expect(Request{Manifest: makesFile}, Disabled, "disk swap")
	if len(h.Starts()) != 1 {
		t.Error("Puppet was started")
	}
	// As if it had been disabled just after the look.
	expect(t, Request{Program: h.Program, Server: "127.0.0.1:1"}.attempt(t.Context(), h.locks()), Disabled, "disk swap")
}

func (h host) lockByAnother() *exec.Cmd {
	other := exec.Command(h.Program, "apply") // which waits for a manifest
	input, err := other.StdinPipe()
	if err = errors.Join(err, other.Start()); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { _, _, _ = other.Process.Kill(), input.Close(), other.Wait() })
	h.Await("it is Puppet", func() bool { return isPuppet(other.Process.Pid) })
	h.Write("state/agent_catalog_run.lock", fmt.Sprint(other.Process.Pid))
	return other
}

func TestLockedByAnotherPuppet(t *testing.T) {
	h := newHost(t)
	other := h.lockByAnother()
	h.expect(Request{Server: "127.0.0.1:1", BusyTimeout: 2 * lockPoll}, Hung, fmt.Sprint("process ", other.Process.Pid), "200ms")
	// As if it had been locked just after the look.
	expect(t, Request{Program: h.Program, Manifest: "notice(1)"}.attempt(t.Context(), h.locks()), Hung)

	time.AfterFunc(3*lockPoll, func() { _ = other.Process.Kill() }) // which leaves the lock, and a zombie
	h.expect(Request{Manifest: makesFile, BusyTimeout: time.Hour}, Ready)
}

func TestRunExcludesOthersAndEndsWithItsChildren(t *testing.T) {
	h := newHost(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	started, ended := make(chan int, 100), make(chan error)
	go func() {
		_, err := h.try(ctx, Request{Manifest: blocks, Progress: func(percent int) { started <- percent }})
		ended <- err
	}()
	<-started
	h.expect(Request{Manifest: makesFile}, Hung, "for tend")
	h.Await("the command runs", func() bool { return len(h.Pids("pids")) == 2 })
	if holder := h.locks().dropIfStale(); holder != h.Starts()[0] {
		t.Errorf("the agent's lock is held by %d, not by %v", holder, h.Starts())
	}
	stop := errors.New("stop")
	cancel(stop)
	if err := <-ended; !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
	if pids := append(h.Starts(), h.Pids("pids")...); slices.ContainsFunc(pids, puppettest.Alive) {
		t.Errorf("one of %v is left", pids)
	}
}

func TestBadRequests(t *testing.T) {
	for want, r := range map[string]Request{
		"either a manifest or a server": {},
		"a run needs either":            {Manifest: "x", Server: "127.0.0.1"},
		"is not HOST or HOST:PORT":      {Server: "https://127.0.0.1"},
		`"modules" in the modulepath`:   {Manifest: "x", ModulePath: []string{"modules"}},
		"no-puppet: not found in PATH":  {Manifest: "x"},
	} {
		r.Program = "no-puppet"
		v, err := Run(t.Context(), r)
		expect(t, v, Error, want)
		if err != nil {
			t.Error(err)
		}
	}
}

func TestGoodExitStatusAloneIsNoSuccess(t *testing.T) {
	for want, spoil := range map[string]func(*observations){
		"no report":      func(e *observations) { e.report, e.reportErr = readReport(t.TempDir() + "/none") },
		"not completed":  func(e *observations) { e.report.Completed = false },
		"cached catalog": func(e *observations) { e.report.CachedCatalog = "on_failure" },
		`is "failed"`:    func(e *observations) { e.report.Status = "failed" },
		`not "staging"`:  func(e *observations) { e.environment = "staging" },
	} {
		e := observations{log: &runLog{dir: "/none"}, report: report{Transaction: "1", Status: "changed", Completed: true, CachedCatalog: "not_used"}}
		expect(t, outcomeOf(e), Ready)
		spoil(&e)
		expect(t, outcomeOf(e), Error, want)
	}
}
