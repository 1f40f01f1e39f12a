package main

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tend/tend/deploy"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
)

// killScript holds an update at one point, kills the command, the coordinator and an
// agent there, and then lets it go on.
const killScript = `
etcd start
env TEND_VAR_out=$WORK
on k
agent agent --lease-ttl 2s
await Joined
status 1 tend deploy app p --selector role=web --var v=0
on a
agent agent --label role=web
await Joined
on b
agent agent --label role=web
await Joined
exec tend deploy app p --var v=1 --workflow gated

PREPARE
on cli
agent deploy app p --var v=2 FLAGS
await Stored
REACH
signal KILL
exited -1
on k
signal KILL
exited -1
on b
signal KILL
exited -1
agent agent --label role=web
exec sh -c 'rm -f hold-*'
RELEASE

record OUTCOME
eventually 'test "$(cat a/v b/v shared)" = VVV'
exists a/only-V b/only-V
GONE

-- empty --
-- p/gate.sh --
touch $WORK/at-$1
while test -e $WORK/hold-$1; do sleep 0.05; done
test ! -e $WORK/bad-$1
-- p/main.hcl --
variable "out" {}
variable "v" {}
deployment { include = ["gate.sh"] }
rollout "gated" {
  batch  = 1
  before = "sh gate.sh before-${var.v}"
  after  = "sh gate.sh after-${var.v}"
}
resource "file" "shared" {
  path    = "${var.out}/shared"
  content = var.v
  lifecycle {
    scope      = "cluster"
    ready_when = "sh gate.sh cluster-${var.v}"
  }
}
resource "file" "only" { path = "${var.out}/${host.name}/only-${var.v}" }
resource "file" "v" {
  path    = "${var.out}/${host.name}/v"
  content = var.v
  lifecycle { ready_when = "sh gate.sh ${host.name}-${var.v}" }
}
`

func TestUpdateSurvivesKills(t *testing.T) {
	type point struct{ prepare, flags, reach, release, outcome, v string }
	gated := func(gate string) point {
		return point{prepare: "cp empty hold-" + gate, reach: "eventually 'test -e at-" + gate + "'", outcome: "successful", v: "2"}
	}
	dir := t.TempDir()
	for name, p := range map[string]point{
		"staged":  {prepare: "on k\nsignal STOP", outcome: "successful", v: "2"},
		"before":  gated("before-2"),
		"cluster": gated("cluster-2"),
		"wave":    gated("b-2"),
		"after":   gated("after-2"),
		"soak":    {flags: "--soak 1h", reach: "await soaks", release: "exec tend deployment cancel app", outcome: "cancelled", v: "1"},
		"rollback": {
			prepare: "cp empty bad-after-2\ncp empty hold-b-1\nrm at-b-1", reach: "eventually 'test -e at-b-1'", outcome: "rolled_back", v: "1",
		},
		"finalizing": {
			prepare: "cp empty hold-after-2", flags: "--skip-uninstall", outcome: "successful", v: "2",
			reach: "eventually 'test -e at-after-2'\non b\nsignal STOP\nrm hold-after-2\nrecord finalizing\non cli",
		},
	} {
		gone := "! exists a/only-1 b/only-1 k"
		if p.v == "1" {
			gone = "! exists a/only-2 b/only-2 k"
		} else if name == "finalizing" {
			gone = "exists a/only-1 b/only-1"
		}
		script := strings.NewReplacer(
			"PREPARE", p.prepare, "FLAGS", p.flags, "REACH", p.reach, "RELEASE", p.release, "OUTCOME", p.outcome,
			"VVV", strings.Repeat(p.v, 3), "only-V", "only-"+p.v, "GONE", gone,
		).Replace(killScript)
		if err := os.WriteFile(filepath.Join(dir, name+".txtar"), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	commands := maps.Clone(scriptCommands)
	commands["record"] = awaitRecord
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: commands, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error { return setUp(env, etcdtest.Embedded) },
	})
}

// awaitRecord waits for the latest update of "app" to be in a state, and fails if it ends in another.
func awaitRecord(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 1, "record STATE")
	store := etcd.Open(etcd.Config{Endpoints: []string{fleetOf(ts).etcd.URL}})
	defer func() { ts.Check(store.Close()) }()
	for deadline := time.Now().Add(scriptPatience); ; time.Sleep(20 * time.Millisecond) {
		d, err := deploy.Get(context.Background(), store, "app")
		ts.Check(err)
		if d.Update.State == deploy.State(args[0]) {
			return
		}
		if d.Update.State.Ended() || time.Now().After(deadline) {
			ts.Fatalf("the update is %+v", d.Update)
		}
	}
}
