package proc

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

var errStop = errors.New("stop")

// cancelOnceStarted runs script until it has written a pid, and checks that
// cancelling it ends that process.
func cancelOnceStarted(t *testing.T, script string) (result Result) {
	t.Helper()
	dir := t.TempDir()
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = Run(ctx, shellIn(dir, script))
		done <- err
	}()
	pid := awaitPid(t, dir)
	cancel(errStop)
	if err := <-done; !errors.Is(err, errStop) {
		t.Errorf("error %v, want the context's cause", err)
	}
	eventually(t, "the process is gone", func() bool { return !isAlive(pid) })
	return result
}

func setGrace(t *testing.T, d time.Duration) {
	old := grace
	grace = d
	t.Cleanup(func() { grace = old })
}

func TestCancelEndsEveryMember(t *testing.T) {
	setGrace(t, 50*time.Millisecond)
	for name, script := range map[string]string{
		"background child":    `sleep 999 & echo $! >pid; wait`,
		"stubborn leader":     `trap '' TERM; echo $$ >pid; exec sleep 999`,
		"outlives the leader": `sh -c 'trap "" TERM; echo $$ >pid; exec sleep 999' & wait`,
		"in its own group":    `timeout 999 sh -c 'trap "" TERM; echo $$ >pid; exec sleep 999' & wait`,
	} {
		t.Run(name, func(t *testing.T) {
			if result := cancelOnceStarted(t, "echo so far; "+script); string(result.Stdout) != "so far\n" {
				t.Errorf("stdout %q", result.Stdout)
			}
		})
	}
}

func TestCancelLetsMembersCleanUpAndWaitsNoLonger(t *testing.T) {
	setGrace(t, time.Hour)
	result := cancelOnceStarted(t, `sh -c 'trap "sleep 0.05; echo tidy; exit" TERM; echo $$ >pid; while :; do sleep 0.01; done' & wait`)
	if string(result.Stdout) != "tidy\n" {
		t.Errorf("stdout %q", result.Stdout)
	}
}

func TestOutputBeforeTheExitSurvivesADaemon(t *testing.T) {
	dir := t.TempDir()
	result, err := Run(t.Context(), shellIn(dir, "sleep 999 & echo $! >pid; head -c 300000 /dev/zero"))
	pid := awaitPid(t, dir)
	if err != nil || len(result.Stdout) != 300000 || !isAlive(pid) {
		t.Fatalf("error %v, %d bytes, daemon alive %v", err, len(result.Stdout), isAlive(pid))
	}
}

func TestADaemonThatFloodsItsOutputDoesNotHoldRun(t *testing.T) {
	dir := t.TempDir()
	_, err := Run(t.Context(), shellIn(dir, "yes & echo $! >pid"))
	if pid := awaitPid(t, dir); err != nil || !isAlive(pid) {
		t.Fatalf("error %v, daemon alive %v", err, isAlive(pid))
	}
}

func standInForTend(t *testing.T, role, dir, script string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	tend := exec.CommandContext(t.Context(), self, script)
	tend.Dir, tend.Env = dir, append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0")
	return tend
}

func TestADaemonCanWriteAfterTendExits(t *testing.T) {
	for _, role := range []string{"run", "lines"} {
		dir := t.TempDir()
		must(t, standInForTend(t, role, dir, `
			(until [ -e go ]; do sleep 0.01; done; head -c 300000 /dev/zero && echo x >&2 && : >wrote) &
			echo $! >pid`).Run())
		awaitPid(t, dir)
		must(t, os.WriteFile(dir+"/go", nil, 0o600))
		eventually(t, "the daemon has written", func() bool { return exists(dir + "/wrote") })
	}
}

func TestLinesCommandDiesWithTend(t *testing.T) {
	for name, script := range map[string]string{
		"leader": `echo $$ >pid; exec sleep 999 3<&-`,
		// The tether is tied just after the start, which shows as O_ASYNC.
		"pipeline": `until grep -q '^flags:.*2....$' /proc/$$/fdinfo/3; do sleep 0.01; done
			sh -c 'echo $$ >pid; exec sleep 999' | cat`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			tend := standInForTend(t, "lines", dir, script)
			must(t, tend.Start())
			pid := awaitPid(t, dir)
			must(t, tend.Process.Kill())
			wantError(t, tend.Wait(), "killed")
			eventually(t, "the command is gone", func() bool { return !isAlive(pid) })
		})
	}
}

func TestLinesSplitsAndCuts(t *testing.T) {
	var got []string
	script := `printf 'a\r\n\n'; head -c 2000000 /dev/zero | tr '\0' x; printf '\nlast'`
	must(t, Lines(t.Context(), shell(script), func(line string) { got = append(got, line) }))
	if !slices.Equal(got, []string{"a", "", strings.Repeat("x", OutputLimit), "last"}) {
		t.Fatalf("got %.20q", got)
	}
}

func TestLinesReportsStatusAndTheTailOfStderr(t *testing.T) {
	err := Lines(t.Context(), shell("seq 100000 >&2; echo the reason >&2; exit 4"), nil)
	wantError(t, err, "status 4", "100000\nthe reason")
	if len(err.Error()) > 2*tailLimit {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
}

func TestLinesDeliversWhileTheCommandRuns(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	if err := Lines(ctx, shell("echo ready; exec sleep 999"), func(string) { cancel(errStop) }); !errors.Is(err, errStop) {
		t.Fatalf("error %v", err)
	}
}
