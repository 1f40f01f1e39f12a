package control_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/agent/control"
	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/resources/file"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startAgent runs a program that manages one file, and returns once that is there.
func startAgent(t *testing.T, store etcd.Config) (dir state.Dir, managed string) {
	o := agent.Options{
		Path: t.TempDir(), StateDir: t.TempDir(), Kinds: file.Kinds(), HostName: "web1", Fleet: agent.Fleet{Store: store},
		Emit: func(event.Event) {}, HistorySize: agent.DefaultHistorySize,
	}
	must(t, os.WriteFile(filepath.Join(o.Path, "main.hcl"), []byte("resource \"file\" \"a\" {\n  path = \"a\"\n  content = \"ours\"\n}\n"), 0o600))
	ended := make(chan error, 1)
	go func() { ended <- agent.Run(t.Context(), o, nil) }()
	t.Cleanup(func() { must(t, <-ended) })
	dir = state.Dir(o.StateDir)
	must(t, dir.AwaitReady(t.Context(), time.Minute))
	return dir, filepath.Join(o.Path, "a")
}

func contentOf(path string) string {
	content, _ := os.ReadFile(path) // none is empty
	return string(content)
}

// checkHold holds the file, edits it, lifts the hold and gets the edit back.
func checkHold(t *testing.T, c control.Client, managed string) {
	ctx, target := t.Context(), status.Target{Path: managed}
	c.Warn = func(message string) { t.Error(message) }
	_, _, err := c.Hold(ctx, status.Hold{Target: status.Target{Address: "file.b"}, Until: time.Now().Add(time.Hour)})
	if err == nil || !strings.Contains(err.Error(), "no running program has file.b") {
		t.Errorf("a hold on what is not there gave %v", err)
	}
	_, covered, err := c.Hold(ctx, status.Hold{Target: target, Until: time.Now().Add(time.Hour)})
	if err != nil || covered != 1 {
		t.Fatalf("the hold covers %d: %v", covered, err)
	}
	must(t, atomicfile.Write(managed, []byte("theirs")))
	etcdtest.Eventually(t, "the edit is seen", func() bool {
		whys, _, err := c.Why(ctx, target, 1)
		must(t, err)
		return whys[0].Differs && whys[0].State == engine.StateHeld
	})
	lifting, err := c.Lifting(ctx, target)
	must(t, err)
	if len(lifting.Hosts[0].Freed) != 1 || contentOf(managed) != "theirs" {
		t.Fatalf("the file holds %q, and lifting would do %+v", contentOf(managed), lifting)
	}
	must(t, c.Lift(ctx, lifting))
	var entries []history.Entry
	etcdtest.Eventually(t, "the repair is in the history", func() bool {
		entries, err = c.History(ctx, target, history.Filter{Overwritten: true})
		must(t, err)
		return len(entries) > 0
	})
	edit, err := c.Recover(ctx, entries[0].ID, "")
	if err != nil || string(edit) != "theirs" || contentOf(managed) != "ours" {
		t.Errorf("the file holds %q, and the history %q: %v", contentOf(managed), edit, err)
	}
}

func TestAHoldOnThisHost(t *testing.T) {
	dir, managed := startAgent(t, etcd.Config{})
	checkHold(t, control.Client{StateDir: dir}, managed)
}

func TestAHoldThroughTheStore(t *testing.T) {
	server := etcdtest.Embedded(t)
	_, managed := startAgent(t, server.Config())
	checkHold(t, control.Client{Store: server.Store(), Host: "web1"}, managed)
}

func TestAQuestionWithNoAgent(t *testing.T) {
	c := control.Client{StateDir: state.Dir(t.TempDir())}
	_, err := c.Status(t.Context(), false)
	if err == nil || !strings.Contains(err.Error(), "no agent is running") || control.Runs(t.Context(), c.StateDir) {
		t.Errorf("got %v", err)
	}
}
