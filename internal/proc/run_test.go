package proc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRunReturnsOutputAndStatus(t *testing.T) {
	result, err := Run(t.Context(), shell("echo out >/dev/stdout; echo err >/dev/stderr; exit 3"))
	must(t, err)
	if string(result.Stdout) != "out\n" || string(result.Stderr) != "err\n" || result.ExitCode != 3 || result.Truncated {
		t.Fatalf("got %+v", result)
	}
}

func TestOutputIsCutAtTheLimit(t *testing.T) {
	for script, truncated := range map[string]bool{"head -c 1048576 /dev/zero": false, "head -c 3000000 /dev/zero": true} {
		result, err := Run(t.Context(), shell(script))
		must(t, err)
		if len(result.Stdout) != OutputLimit || result.Truncated != truncated || result.ExitCode != 0 {
			t.Errorf("%s: %d bytes, truncated %v, status %d", script, len(result.Stdout), result.Truncated, result.ExitCode)
		}
	}
}

func TestStdin(t *testing.T) {
	large := strings.Repeat("x", 4<<20)
	wantStdout(t, Command{Argv: []string{"cat"}}, "")
	wantStdout(t, Command{Argv: []string{"cat", "/dev/stdin"}, Stdin: "hello"}, "hello")
	wantStdout(t, Command{Argv: []string{"wc", "-c"}, Stdin: large}, "4194304\n")
	wantStdout(t, Command{Argv: []string{"true"}, Stdin: large}, "")
}

func TestEnvironment(t *testing.T) {
	t.Setenv("TEND_VAR_password", "secret")
	t.Setenv("KEPT", "kept")
	t.Setenv("REPLACED", "old")
	c := shell(`echo "$TEND_VAR_password,$KEPT,$REPLACED"`)
	c.Env = map[string]string{"REPLACED": "new"}
	wantStdout(t, c, ",kept,new\n")
}

func TestPWDFollowsDir(t *testing.T) {
	dir := t.TempDir()
	wantStdout(t, Command{Argv: []string{"printenv", "PWD"}, Dir: dir}, dir+"\n")
}

func TestProgramIsFoundFromTheCommandsPointOfView(t *testing.T) {
	dir := t.TempDir()
	writeScript(t, dir, "greet", "#!/bin/sh\necho hello\n")
	wantStdout(t, Command{Argv: []string{"greet"}, Env: map[string]string{"PATH": dir}}, "hello\n")
	wantStdout(t, Command{Argv: []string{"./greet"}, Dir: dir}, "hello\n")

	t.Chdir(dir)
	_, err := Run(t.Context(), Command{Argv: []string{"greet"}, Env: map[string]string{"PATH": ".:"}})
	wantError(t, err, "not found in PATH")
}

func TestFailureToStartNamesItsCause(t *testing.T) {
	dir := t.TempDir()
	orphan := writeScript(t, dir, "orphan", "#!/no/such/shell\n")
	plain := writeScript(t, dir, "plain", "echo\n")
	missing := filepath.Join(dir, "missing")
	for want, c := range map[string]Command{
		"the command is empty":                 {},
		"no-such-program: not found in PATH":   {Argv: []string{"no-such-program"}},
		missing + ": no such file":             {Argv: []string{missing}},
		"working directory " + missing:         {Argv: []string{"true"}, Dir: missing},
		plain + ": not a directory":            {Argv: []string{"true"}, Dir: plain},
		`user "no-such-user" does not exist`:   {Argv: []string{"true"}, User: "no-such-user"},
		"its interpreter is missing":           {Argv: []string{orphan}},
		"a script needs a #! line":             {Argv: []string{plain}},
		"arguments cannot hold a NUL":          {Argv: []string{"echo", "\x00"}},
		`"A=B" cannot name an environment var`: {Argv: []string{"true"}, Env: map[string]string{"A=B": ""}},
		"variable A holds a NUL":               {Argv: []string{"true"}, Env: map[string]string{"A": "\x00"}},
	} {
		result, err := Run(t.Context(), c)
		wantError(t, err, want)
		if result.ExitCode != -1 {
			t.Errorf("%s: status %d", want, result.ExitCode)
		}
	}
}

func TestDeathBySignalIsAnError(t *testing.T) {
	result, err := Run(t.Context(), shell("echo before; kill -KILL $$"))
	wantError(t, err, "sh was killed by signal 9")
	if string(result.Stdout) != "before\n" {
		t.Errorf("stdout %q", result.Stdout)
	}
}

func TestNothingStartsOnceCancelled(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, shellIn(dir, "touch ran")); !errors.Is(err, context.Canceled) || exists(dir+"/ran") {
		t.Fatalf("error %v, ran %v", err, exists(dir+"/ran"))
	}
}

func TestNoDescriptorLeaks(t *testing.T) {
	countAfterRuns := func() int {
		wantStdout(t, Command{Argv: []string{"cat"}, Stdin: "x"}, "x")
		must(t, Lines(t.Context(), shell("true"), func(string) {}))
		wantError(t, Lines(t.Context(), Command{Argv: []string{"/no/such/program"}}, nil), "cannot run")
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(open)
	}
	if before, after := countAfterRuns(), countAfterRuns(); after > before {
		t.Fatalf("%d descriptors grew to %d", before, after)
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		_, err := Run(b.Context(), Command{Argv: []string{"true"}})
		must(b, err)
	}
}
