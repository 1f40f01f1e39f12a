package puppetnode

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/resources/puppetnode/internal/node"
	"github.com/tend/tend/resources/puppetnode/internal/puppetrun"
)

func TestSuccessorFollowsARefresh(t *testing.T) {
	s := fleetOf(t, "done", "failing", "running", "waiting")
	s.program("case $NODE in failing) test $(wc -l <runs) = 1 || { "+untilGo+"; }; false;; running) "+untilGo+";; esac",
		`hosts = ["done", "failing", "running", "waiting"]`, "batch_size = 2", "max_failures = 1", "refresh_on = [value.release]")
	stop := s.coordinate("one")
	s.awaitRuns("done=1 failing=2 running=1 waiting=0")
	stop()
	s.Forget()
	s.coordinate("two")
	s.Await("progress puppet_node.it deploying")
	s.Sh("touch go")
	s.Await(changed)
	s.expectRuns("done=1 failing=3 running=1 waiting=1")
	s.awaitCleanStore()
}

func TestSuccessorPaysARefreshThatCameDuringTheRuns(t *testing.T) {
	s := fleetOf(t, "a")
	s.program(untilGo, `hosts = ["a"]`, "refresh_on = [value.release]")
	stop := s.coordinate("one")
	s.awaitRuns("a=1")
	s.Sh("sed 's/default = 1/default = 2/' main.hcl >next; mv next main.hcl")
	s.Until("the refresh in the store", func() bool {
		journal, err := s.store.List(s.Context(), etcd.ProgramsSpace)
		return err == nil && slices.ContainsFunc(journal.Entries, func(e *etcd.Entry) bool {
			return strings.Contains(string(e.Value), `"round"`) && strings.Contains(string(e.Value), `"owed":true`)
		})
	})
	stop()
	s.Forget()
	s.coordinate("two")
	s.Await("progress puppet_node.it deploying")
	s.Sh("touch go")
	s.Await(changed)
	s.expectRuns("a=2")
	s.awaitCleanStore()
}

func TestSuccessorWithAnEditSeesTheOldRunsOut(t *testing.T) {
	s := fleetOf(t, "a")
	s.program(untilGo+"; echo old >>log", `hosts = ["a"]`)
	stop := s.coordinate("one")
	s.awaitRuns("a=1")
	stop()
	s.program("echo new >>log", `hosts = ["a"]`).Forget()
	s.coordinate("two")
	s.Await("progress puppet_node.it deploying")
	s.Sh("touch go")
	s.Await(changed)
	if log := s.read("a/log"); log != "old\nnew\n" {
		t.Errorf("the log has %q", log)
	}
	s.awaitCleanStore()
}

func TestInterruptedApplyStopsTheRuns(t *testing.T) {
	s := fleetOf(t, "a", "b")
	s.program("test $NODE = a || test -e child || { "+blocks+"; }", `hosts = ["a", "b"]`)
	o := s.options("one")
	interrupt := s.background(func(ctx context.Context) { _, _ = agent.Apply(ctx, o) })
	s.awaitSteps("a ready")
	s.awaitFile("b/child")
	interrupt()
	s.awaitChildsEnd("b")
	s.awaitCleanStore()
	s.Apply(changed+" hosts b: error -> run\n", release)
	s.expectRuns("a=1 b=2")
}

func TestRevertStopsRunsThatWereLeftBehind(t *testing.T) {
	s := fleetOf(t, "a")
	stop := s.program(blocks, `hosts = ["a"]`).coordinate("me")
	s.awaitFile("a/child")
	stop()
	if _, err := agent.Revert(t.Context(), s.options("me")); err != nil {
		t.Fatal(err)
	}
	s.Await("reverted puppet_node.it .*stopped")
	s.awaitChildsEnd("a")
	s.awaitCleanStore()
}

func TestAgentIsRestartedDuringARun(t *testing.T) {
	s := fleetOf(t)
	stop := s.join("a", s.stub("a"))
	s.program("test -e child || { "+blocks+"; }", `hosts = ["a"]`).coordinate("one")
	s.awaitFile("a/child")
	stop()
	s.awaitChildsEnd("a")
	s.awaitSteps("a error 0 the run was stopped: the host's agent was stopped", "a pending 0 try 2 of 3")
	s.join("a", s.stub("a"))
	s.Await(changed)
	s.expectRuns("a=2")
}

func TestOutcomeOutlastsAnOutage(t *testing.T) {
	s := fleetOf(t, "a")
	s.program(untilGo+"; echo >ended", `hosts = ["a"]`).coordinate("one")
	s.awaitRuns("a=1")
	s.server.Stop()
	s.Sh("touch go")
	s.awaitFile("a/ended")
	s.server.Start()
	s.Await(changed)
	s.expectRuns("a=1")
}

func TestOrphansAreNotRunAndAreSwept(t *testing.T) {
	s := fleetOf(t, "a")
	orphan := node.Request{Attempt: 1, Deadline: time.Now().Add(-2 * time.Hour), Timeout: time.Hour, Request: puppetrun.Request{Manifest: "echo >>runs"}}
	if _, err := s.store.Commit(t.Context(), nil, etcd.Put(node.RequestKey("a", "old"), orphan)); err != nil {
		t.Fatal(err)
	}
	s.Until("a refusal", func() bool { return strings.Contains(s.stored(), "the request expired") })
	s.program("true", `hosts = ["a"]`).Apply(changed, release)
	s.expectRuns("a=1")
	s.awaitCleanStore()
}

func TestSensitiveManifestIsSealed(t *testing.T) {
	s := fleetOf(t, "a")
	keyed := s.Fleet.Store
	s.Fleet.Store = s.server.Config()
	s.join("keyless", s.stub("keyless"))
	s.Fleet.Store = keyed
	s.Write(`resource "puppet_node" "it" {
	  hosts    = ["a", "keyless"]
	  manifest = sensitive("echo hunter22 >got")
	  retries  = 0
	}`).Apply(failed + ".*keyless: error: the request cannot be read: .*--secret-key")
	err := s.server.Lacks("hunter22")
	if err != nil || s.read("a/got") != "hunter22\n" {
		t.Errorf("the host got %q, and of the store: %v", s.read("a/got"), err)
	}
}
