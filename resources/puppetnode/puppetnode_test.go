package puppetnode

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/value"
)

func TestConformance(t *testing.T) {
	s := fleetOf(t, "a", "b")
	s.Sh("mkdir host; printf one >input")
	s.Write(`resource "puppet_node" "it" {
	  hosts    = ["a", "b"]
	  manifest = "umask 022; printf ${file("input")} >../host/$NODE"
	}`)
	s.Kinds = value.Kinds()
	followed := map[string]string{"a": "644 two", "b": "644 two"}
	conformance.Check(t, "puppet_node", conformance.Case{
		Options:   s.Options,
		Look:      func() map[string]string { return conformance.Tree(filepath.Join(s.Path, "host")) },
		Converged: map[string]string{"a": "644 one", "b": "644 one"},
		Drift:     func() { s.Sh("printf two >next; mv next input") },
		Followed:  followed, Reverted: followed,
	})
}

func TestWhatRunsAgain(t *testing.T) {
	s := fleetOf(t, "a", "b", "c")
	const listens = "refresh_on = [value.release]"
	s.program("true", `hosts = ["b", "a", "a"]`, listens)
	s.Plan("planned puppet_node.it hosts a: no run -> run hosts b: no run -> run\n", "planned value")
	s.expectRuns("a=0 b=0")
	s.Apply(changed, release)
	s.program("true", `hosts = ["a", "b"]`, "batch_size = 1", listens).Apply()
	s.expectRuns("a=1 b=1")

	s.program("true", `hosts = ["a", "b", "c"]`, listens).Plan("planned puppet_node.it hosts c: no run -> run\n")
	s.Apply(changed)
	s.expectRuns("a=1 b=1 c=1")
	s.program("true # edited", `hosts = ["a", "b", "c"]`, listens).Apply(changed + " hosts a: ready -> run")
	s.expectRuns("a=2 b=2 c=2")
	s.Vars = []string{"release=2"}
	s.Apply(changed, release)
	s.Apply()
	s.expectRuns("a=3 b=3 c=3")
	s.program("true # edited", `hosts = []`, listens).Apply()
	s.awaitCleanStore()
}

func TestIntervalInAnAgent(t *testing.T) {
	s := fleetOf(t, "a")
	s.program("true", `hosts = ["a"]`).Start() // on a slow machine it would never be converged with the interval
	s.program("true", `hosts = ["a"]`, `interval = "50ms"`)
	s.Until("three runs", func() bool { return strings.Count(s.Events(), changed) >= 3 })
}

func TestRetriesAreCountedPerHost(t *testing.T) {
	s := fleetOf(t, "good", "flaky", "broken")
	const script = "case $NODE in flaky) test $(wc -l <runs) -gt 2;; broken) test -e mended;; esac"
	const hosts = `hosts = ["good", "flaky", "broken"]`
	s.program(script, hosts).Apply(failed+` Puppet has no successful run on 1 of 3 hosts / broken: error: 1 resource failed: Exec\[script\]`, release)
	s.expectRuns("good=1 flaky=3 broken=3")
	s.awaitSteps("flaky error", "flaky ready")

	s.Write(fmt.Sprintf(`resource "puppet_node" "it" {
	  manifest = %q
	  %s
	  retries = 0
	  max_failures = 1
	}
	resource "value" "seen" { value = jsonencode([puppet_node.it.status, puppet_node.it.ready, puppet_node.it.failed]) }`, "echo >>runs; "+script, hosts))
	s.Apply(changed, "warning puppet_node.it .* 1 of 3 hosts, which max_failures allows / broken: error", "unmanaged value.release",
		`changed value.seen .*broken\W+error\W+flaky\W+ready\W+good\W+ready\W+flaky\W+good\W+broken\W+$`)
	s.expectRuns("good=1 flaky=3 broken=4")
	s.awaitCleanStore()
}

func TestBatchSizeAndProgress(t *testing.T) {
	s := fleetOf(t, "a", "b", "c")
	s.program("progress 40; "+untilGo, `hosts = ["a", "b", "c"]`, "batch_size = 2")
	s.coordinate("one")
	s.awaitSteps("a deploying 40", "b deploying 40", "c pending")
	if stored := s.stored(); strings.Contains(stored, "work/c/") {
		t.Errorf("c was asked out of turn:\n%s", stored)
	}
	s.Sh("touch go")
	s.Await(changed)
	s.expectRuns("a=1 b=1 c=1")
}

func TestHostsThatCannotRun(t *testing.T) {
	s := fleetOf(t, "web1", "busy", "disabled")
	s.server.Host("unwilling", 0, nil)
	s.join("bare", "no-such-puppet")
	s.Sh(`echo '{"disabled_message":"ask Operations"}' >disabled/disabled.lock; echo 1 >web1/run.lock`)
	holdLock(t, filepath.Join(s.Path, "busy/tend_run.lock"))
	s.program("true", `hosts = ["web1", "web2", "busy", "disabled", "unwilling", "bare"]`, `busy_timeout = "200ms"`)
	s.Plan(failed+".* 2 of 6 hosts / unwilling: .* / web2: ", "planned value")
	s.Apply(failed+`.* 5 of 6 hosts / bare: error: .*no-such-puppet.* / busy: hung: .*200ms / disabled: error: Puppet is disabled: ask Operations / `+
		`unwilling: error: .*--accept-puppet-runs / web2: error: no host named "web2" .*"web1"`, release)
	s.expectRuns("web1=1 busy=0 disabled=0")
	s.program("true").Apply(failed + " in a cluster it needs hosts")
}

func TestAnAbsentHostRunsAloneWhenItJoins(t *testing.T) {
	s := fleetOf(t, "a", "broken")
	s.program("test $NODE != broken", `hosts = ["a", "b", "broken"]`, "max_failures = 2").Start()
	s.expectRuns("a=1 b=0 broken=3")
	s.join("b", s.stub("b"))
	s.Await(changed + " hosts b: error -> run\n")
	s.expectRuns("a=1 b=1 broken=3")
}

func TestTimeoutStopsTheRunsAndTheirChildren(t *testing.T) {
	s := fleetOf(t, "a", "b")
	s.program(blocks, `hosts = ["a", "b"]`, "batch_size = 1", `timeout = "2s"`)
	s.Apply(failed+".* / a: error: the run was stopped: the timeout was reached / b: error: the timeout was reached before its turn", release)
	s.awaitCleanStore()
	if s.read("a/child") != "" { // on a busy machine it may not get that far
		s.awaitChildsEnd("a")
	}
	s.expectRuns("b=0")
}

func TestWithoutACluster(t *testing.T) {
	s := alone(t)
	s.program("test $(wc -l <runs) -gt 1").Apply(changed+" hosts me: no run -> run", release)
	s.program("test $(wc -l <runs) -gt 1", `hosts = ["me"]`).Apply()
	s.expectRuns("me=2")
	s.program("true", `hosts = ["web1"]`).Apply(failed + `.*there is no host "web1": with no cluster there is only this one, "me"`)
	s.use("no-such-puppet")
	s.program("true").Apply(failed + ".*there is no no-such-puppet on the PATH")
	s.Revert("warning puppet_node.it what Puppet changed cannot be undone", "reverted puppet_node.it", "reverted value")
	if _, err := os.Stat(filepath.Join(s.StateDir, "store")); err == nil {
		t.Error("it has started a store")
	}
}

func TestScopeOfAHost(t *testing.T) {
	s := fleetOf(t)
	const scope = `lifecycle { scope = "host" }`
	s.program("true", scope).Apply(changed, release)
	s.expectRuns("me=1")
	s.program("true", scope, `hosts = ["a"]`).Apply(failed + ".*takes no hosts")
}

func TestBadArguments(t *testing.T) {
	s := alone(t)
	for arguments, want := range map[string]string{
		``:                                         "exactly one of manifest and server",
		"manifest = \"x y\"\nserver = \"s\"":       "exactly one of manifest and server",
		`manifest = " "`:                           "cannot be empty",
		`manifest = "site.pp"`:                     "not a path",
		`manifest = format("%2000000s", "x")`:      "1 MiB",
		`server = "https://s:8140/"`:               "HOST or HOST:PORT",
		"server = \"s\"\nmodulepath = [\"m\"]":     "a server has its own",
		"manifest = \"x\"\nmodulepath = [\"a:b\"]": "each directory on its own",
		"manifest = \"x\"\nhosts = [\"a/b\"]":      `"a/b" cannot name a host`,
		"manifest = \"x\"\nbatch_size = 0":         "at least 1",
		"manifest = \"x\"\nretries = -1":           "negative",
		"manifest = \"x\"\ninterval = \"0s\"":      "more than zero",
	} {
		s.Write("resource \"puppet_node\" \"it\" {\n" + arguments + "\n}").Plan("error .*" + want)
	}
}
