package agent_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/resources"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhatIsLocalImportsNoStore(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("go is not installed")
	}
	for _, pkg := range []string{"./session", "../deploy/stage"} {
		imports, err := exec.Command("go", "list", "-deps", pkg).Output()
		must(t, err)
		if !bytes.Contains(imports, []byte("/tend/lang\n")) {
			t.Fatalf("this is no list of what %s imports: %s", pkg, imports)
		}
		for _, store := range []string{"/tend/etcd", "go.etcd.io/etcd"} {
			if bytes.Contains(imports, []byte(store)) {
				t.Errorf("%s imports %s", pkg, store)
			}
		}
	}
}

func TestASingleRunJoinsOnlyIfItsProgramNeedsTo(t *testing.T) {
	const plain = "resource \"file\" \"a\" {\n  path = \"a\"\n%s}\n"
	const slot = "semaphore \"s\" {\n  limit = 1\n  scope = \"cluster\"\n}\n"
	for name, c := range map[string]struct {
		program                string
		kindsGetHost, hasStore bool
	}{
		"a file":         {fmt.Sprintf(plain, ""), false, false},
		"a cluster slot": {slot + fmt.Sprintf(plain, "  lifecycle { semaphores = [semaphore.s] }\n"), false, true},
		"a shared value": {"resource \"kv\" \"a\" {\n  key = \"a\"\n  value = \"1\"\n}\n", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			var kindsGotHost atomic.Bool
			o := agent.Options{Path: t.TempDir(), StateDir: t.TempDir(), Kinds: resources.Kinds(), Emit: func(event.Event) {}, StopTimeout: time.Minute}
			o.Fleet.Kinds = func(host *etcd.Host) []*resource.Kind {
				kindsGotHost.CompareAndSwap(false, host != nil)
				return resources.FleetKinds(host)
			}
			must(t, os.WriteFile(filepath.Join(o.Path, "main.hcl"), []byte(c.program), 0o600))
			_, err := agent.Plan(t.Context(), o)
			must(t, err)
			summary, err := agent.Apply(t.Context(), o)
			must(t, err)
			_, noStore := os.Stat(state.Dir(o.StateDir).Store())
			if summary.Changed != 1 || kindsGotHost.Load() != c.kindsGetHost || (noStore == nil) != c.hasStore {
				t.Errorf("got %+v; the kinds got a host: %v; the store: %v", summary, kindsGotHost.Load(), noStore)
			}
			// Only the journal now tells what the revert needs.
			must(t, os.Remove(filepath.Join(o.Path, "main.hcl")))
			summary, err = agent.Revert(t.Context(), o)
			if err != nil || summary.Reverted != 1 {
				t.Errorf("the revert gave %+v, %v", summary, err)
			}
		})
	}
}
