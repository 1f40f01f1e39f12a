package proc

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// roleVariable makes the test binary stand in for tend: it passes the script in
// its first argument to Run or Lines, and exits.
const roleVariable = "PROC_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "run":
		_, _ = Run(context.Background(), shell(os.Args[1]))
	case "lines":
		_ = Lines(context.Background(), shell(os.Args[1]), func(line string) { fmt.Println(line) })
	default:
		goleak.VerifyTestMain(m)
	}
}

func shell(script string) Command { return Command{Argv: []string{"sh", "-c", script}} }

func shellIn(dir, script string) Command {
	c := shell(script)
	c.Dir = dir
	return c
}

func wantStdout(t *testing.T, c Command, want string) {
	t.Helper()
	result, err := Run(t.Context(), c)
	if err != nil || result.ExitCode != 0 || string(result.Stdout) != want {
		t.Fatalf("got %q, status %d, stderr %q, error %v; want %q", result.Stdout, result.ExitCode, result.Stderr, err, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error %v does not mention %q", err, part)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// awaitPid returns the pid that a script writes to dir/pid, and kills that process after the test.
func awaitPid(t *testing.T, dir string) (pid int) {
	t.Helper()
	eventually(t, "the pid is written", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	process, err := os.FindProcess(pid)
	must(t, err)
	t.Cleanup(func() { _ = process.Kill() })
	return pid
}

func writeScript(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}
