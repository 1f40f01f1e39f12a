package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptPatience only bounds a test that has already failed.
const scriptPatience = 60 * time.Second

// backgroundAgent is the tend that a script runs in the background.
type backgroundAgent struct {
	environ []string
	command *exec.Cmd
	ended   chan struct{}

	mu      sync.Mutex
	lines   []string
	awaited int
	news    chan struct{}
}

func agentOf(ts *testscript.TestScript) *backgroundAgent {
	return fleetOf(ts).current
}

// startAgent takes a program other than tend after "--", to wrap it.
func startAgent(ts *testscript.TestScript, negated bool, args []string) {
	a := agentOf(ts)
	usage(ts, !negated && len(args) > 0 && a.command == nil, "agent ARGS..., once the last one has exited")
	if args[0] == "--" {
		args = args[1:]
	} else {
		args = append([]string{"tend"}, args...)
	}
	reader, writer, err := os.Pipe()
	ts.Check(err)
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Env, command.Stdout, command.Stderr = ts.MkAbs("."), a.environ, writer, writer
	ts.Check(command.Start())
	ts.Check(writer.Close())
	ts.Setenv("AGENT_PID", strconv.Itoa(command.Process.Pid))
	a.command, a.ended, a.news, a.lines, a.awaited = command, make(chan struct{}), make(chan struct{}, 1), nil, 0
	go func() {
		defer close(a.ended)
		a.collect(reader)
		_, _ = command.Wait(), reader.Close() // the status is read from the command
	}()
}

func (a *backgroundAgent) collect(output io.Reader) {
	scanner := bufio.NewScanner(output)
	scanner.Buffer(nil, 16<<20)
	for scanner.Scan() {
		a.mu.Lock()
		a.lines = append(a.lines, scanner.Text())
		a.mu.Unlock()
		select {
		case a.news <- struct{}{}:
		default:
		}
	}
}

func (a *backgroundAgent) output() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(a.lines, "\n") + "\n"
}

func (a *backgroundAgent) advanceTo(pattern *regexp.Regexp) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.awaited < len(a.lines) {
		a.awaited++
		if pattern.MatchString(a.lines[a.awaited-1]) {
			return true
		}
	}
	return false
}

func (a *backgroundAgent) kill() {
	if a.command == nil {
		return
	}
	_ = a.command.Process.Signal(syscall.SIGTERM) // so that it ends what it started
	_ = a.command.Process.Signal(syscall.SIGCONT)
	select {
	case <-a.ended:
	case <-time.After(scriptPatience):
		_ = a.command.Process.Kill()
	}
}

func awaitLine(ts *testscript.TestScript, negated bool, args []string) {
	a := agentOf(ts)
	usage(ts, !negated && len(args) == 1 && a.command != nil, "await REGEXP, with an agent")
	pattern, timeout := regexp.MustCompile(args[0]), time.After(scriptPatience)
	for !a.advanceTo(pattern) {
		select {
		case <-a.news:
		case <-a.ended:
			if !a.advanceTo(pattern) {
				ts.Fatalf("the agent ended without %s:\n%s", pattern, a.output())
			}
			return
		case <-timeout:
			ts.Fatalf("the agent never said %s:\n%s", pattern, a.output())
		}
	}
}

func checkSeen(ts *testscript.TestScript, negated bool, args []string) {
	want := -1
	if len(args) == 2 {
		_, err := fmt.Sscanf(args[0], "-count=%d", &want)
		ts.Check(err)
		args = args[1:]
	}
	usage(ts, len(args) == 1, "seen [-count=N] REGEXP")
	if negated {
		want = 0
	}
	output := agentOf(ts).output()
	if got := len(regexp.MustCompile("(?m)"+args[0]).FindAllString(output, -1)); got != want && (want >= 0 || got == 0) {
		ts.Fatalf("%d matches for %s in:\n%s", got, args[0], output)
	}
}

func signalAgent(ts *testscript.TestScript, negated bool, args []string) {
	a := agentOf(ts)
	signals := map[string]syscall.Signal{
		"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT,
	}
	usage(ts, !negated && len(args) == 1 && signals[args[0]] != 0 && a.command != nil, "signal NAME, with an agent")
	ts.Check(a.command.Process.Signal(signals[args[0]]))
}

func awaitExit(ts *testscript.TestScript, negated bool, args []string) {
	a := agentOf(ts)
	usage(ts, !negated && len(args) == 1 && a.command != nil, "exited STATUS, with an agent")
	select {
	case <-a.ended:
	case <-time.After(scriptPatience):
		ts.Fatalf("the agent did not end:\n%s", a.output())
	}
	status := a.command.ProcessState.ExitCode()
	a.command = nil
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the agent ended with %d:\n%s", status, a.output())
	}
	_, err := io.WriteString(ts.Stdout(), a.output())
	ts.Check(err)
}

func eventually(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 1, "eventually 'SHELL COMMAND'")
	deadline := time.Now().Add(scriptPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		command := exec.Command("/bin/sh", "-c", args[0])
		command.Dir, command.Env = ts.MkAbs("."), append([]string{"AGENT_PID=" + ts.Getenv("AGENT_PID")}, agentOf(ts).environ...)
		output, err := command.CombinedOutput()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("never succeeded: %v: %s\nthe agent said:\n%s", err, output, agentOf(ts).output())
		}
		time.Sleep(pause)
	}
}
