package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tend/tend/etcd/etcdtest"
)

type fleetKey struct{}

// scriptFleet is the etcd of a script, and its hosts' agents.
type scriptFleet struct {
	t       testing.TB
	newEtcd func(testing.TB) *etcdtest.Server
	etcd    *etcdtest.Server
	agents  map[string]*backgroundAgent
	current *backgroundAgent
}

func fleetOf(ts *testscript.TestScript) *scriptFleet { return ts.Value(fleetKey{}).(*scriptFleet) }

func setUpFleet(env *testscript.Env, newEtcd func(testing.TB) *etcdtest.Server) {
	first := &backgroundAgent{environ: env.Vars}
	f := &scriptFleet{t: env.T().(testing.TB), newEtcd: newEtcd, agents: map[string]*backgroundAgent{"": first}, current: first}
	env.Values[fleetKey{}] = f
	env.Defer(func() {
		for name, agent := range f.agents {
			if agent.kill(); f.t.Failed() && name != "" {
				f.t.Logf("%s said:\n%s", name, agent.output())
			}
		}
		if f.etcd != nil {
			f.etcd.Stop()
		}
	})
}

func switchHost(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 1, "on HOST")
	f, name := fleetOf(ts), args[0]
	stateDir := filepath.Join(ts.Getenv("WORK"), "."+name)
	if f.agents[name] == nil {
		f.agents[name] = &backgroundAgent{environ: append(slices.Clip(f.agents[""].environ), "TEND_HOST_NAME="+name, "TEND_STATE_DIR="+stateDir)}
	}
	f.current = f.agents[name]
	ts.Setenv("TEND_HOST_NAME", name)
	ts.Setenv("TEND_STATE_DIR", stateDir)
}

func steerEtcd(ts *testscript.TestScript, negated bool, args []string) {
	f := fleetOf(ts)
	usage(ts, !negated && len(args) == 1 && (f.etcd != nil || args[0] == "start"), "etcd start|stop|wipe")
	switch {
	case f.etcd == nil:
		f.etcd = f.newEtcd(f.t)
		ts.Setenv("TEND_ETCD", f.etcd.URL)
		for _, agent := range f.agents {
			agent.environ = append(slices.Clip(agent.environ), "TEND_ETCD="+f.etcd.URL)
		}
	case args[0] == "start":
		f.etcd.Start()
	case args[0] == "stop":
		f.etcd.Stop()
	default:
		usage(ts, args[0] == "wipe", "etcd start|stop|wipe")
		f.etcd.Wipe()
	}
}

// TestFleetScriptsOnInstalledEtcd runs the fleet's scripts again, on the etcd on PATH.
func TestFleetScriptsOnInstalledEtcd(t *testing.T) {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("etcd is not installed")
	}
	runScripts(t, "fleet", etcdtest.Installed)
}
