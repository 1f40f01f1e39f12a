package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

// Operator runs tend's commands on a program that it edits, and reads their events
// as lines such as "changed user.a shell: /bin/sh -> /bin/bash".
type Operator struct {
	*testing.T
	agent.Options
	kinds func() []*resource.Kind

	mu  sync.Mutex
	log strings.Builder
}

// Operate returns an operator, each of whose commands gets new kinds, as a process would.
func Operate(t *testing.T, kinds func() []*resource.Kind) *Operator {
	o := &Operator{T: t, kinds: kinds}
	o.Options = agent.Options{Path: t.TempDir(), StateDir: t.TempDir(), Emit: o.emit, StopTimeout: time.Minute}
	return o
}

func (o *Operator) emit(e event.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	words := []string{string(e.Type), e.Address, e.Message, e.Step.Status}
	if e.Unknown {
		words = append(words, "unknown until", e.Source)
	}
	for _, c := range e.Changes {
		words = append(words, strings.TrimSpace(c.Field+" "+c.Item)+":", c.Before, "->", c.After)
	}
	words = slices.DeleteFunc(append(words, e.Notes...), func(word string) bool { return word == "" })
	o.log.WriteString(strings.ReplaceAll(strings.Join(words, " "), "\n", " / ") + "\n")
}

// Write replaces the program.
func (o *Operator) Write(program string) *Operator {
	o.Helper()
	staged := filepath.Join(o.Path, ".main.hcl")
	if err := cmp.Or(os.WriteFile(staged, []byte(program), 0o644), os.Rename(staged, filepath.Join(o.Path, "main.hcl"))); err != nil {
		o.Fatal(err)
	}
	return o
}

// Plan, Apply and Revert want one pattern for each event about a resource, in any
// order. Progress does not count, and bad input is one line that starts "error".
func (o *Operator) Plan(want ...string) { o.Helper(); o.do(agent.Plan, want) }

// Apply is like [Operator.Plan].
func (o *Operator) Apply(want ...string) { o.Helper(); o.do(agent.Apply, want) }

// Revert is like [Operator.Plan].
func (o *Operator) Revert(want ...string) { o.Helper(); o.do(agent.Revert, want) }

func (o *Operator) do(work command, want []string) {
	o.Helper()
	o.Forget()
	o.Kinds = o.kinds()
	if _, err := work(o.Context(), o.Options); err != nil {
		if problems, ok := errors.AsType[spec.Diagnostics](err); ok {
			for _, problem := range problems {
				o.emit(event.Event{Type: "error", Message: problem.Detail})
			}
		} else if !strings.Contains(o.Events(), "failed ") {
			o.Fatal(err)
		}
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(o.Events())), regexp.MustCompile("^(loaded|converged|progress)").MatchString)
	for _, pattern := range want {
		i := slices.IndexFunc(lines, regexp.MustCompile("^"+pattern).MatchString)
		if i < 0 {
			o.Fatalf("no event matches %q in:\n%s", pattern, o.Events())
		}
		lines = slices.Delete(lines, i, i+1)
	}
	if len(lines) > 0 {
		o.Fatalf("unexpected: %s", strings.Join(lines, ""))
	}
}

// Start runs an agent until the test ends, and returns once it has converged.
func (o *Operator) Start() { o.Helper(); o.start() }

func (o *Operator) start() (stop func()) {
	o.Helper()
	o.Forget()
	o.Kinds = o.kinds()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := agent.Run(ctx, o.Options, nil); err != nil {
			o.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	o.Cleanup(stop)
	o.Await("converged")
	return stop
}

// Events returns the lines since the last command, or since they were forgotten.
func (o *Operator) Events() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.log.String()
}

// Forget drops the events so far.
func (o *Operator) Forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log.Reset()
}

// Await waits for an event.
func (o *Operator) Await(pattern string) {
	o.Helper()
	expected := regexp.MustCompile("(?m)^" + pattern)
	o.Until(pattern, func() bool { return expected.MatchString(o.Events()) })
}

// Until waits for a condition.
func (o *Operator) Until(what string, condition func() bool) {
	o.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			o.Fatalf("waited in vain for %s, with the events:\n%s", what, o.Events())
		}
	}
}

// Sh runs a script that must succeed.
func (o *Operator) Sh(script string) { o.Helper(); Shell(o.T, o.Path, script) }

// Says returns what a script prints, whether or not it succeeds.
func (o *Operator) Says(script string) string {
	output, _ := exec.Command("/bin/sh", "-c", script).Output()
	return strings.TrimSpace(string(output))
}

// Expect fails unless a script prints the text.
func (o *Operator) Expect(script, want string) {
	o.Helper()
	if got := o.Says(script); got != want {
		o.Fatalf("%s\ngot  %q\nwant %q\nevents:\n%s", script, got, want, o.Events())
	}
}

// Case returns the start of a conformance case, which looks with a script.
func (o *Operator) Case(look, converged, drift string) Case {
	o.Kinds = o.kinds()
	return Case{
		Options: o.Options, Converged: map[string]string{look: converged},
		Look:  func() map[string]string { return map[string]string{look: o.Says(look)} },
		Drift: func() { o.Sh(drift) },
	}
}

// AsUser runs steps with another effective user and group. All goroutines have them.
func (o *Operator) AsUser(id int, steps func()) {
	o.Helper()
	o.Sh(fmt.Sprintf("chmod 755 %s; chown -R %d %s %s", filepath.Dir(o.Path), id, o.Path, o.StateDir))
	if err := cmp.Or(syscall.Setresgid(id, id, 0), syscall.Setresuid(id, id, 0)); err != nil {
		o.Fatal(err)
	}
	defer func() {
		if err := cmp.Or(syscall.Setresuid(0, 0, 0), syscall.Setresgid(0, 0, 0)); err != nil {
			o.Fatal(err)
		}
		o.Sh("chown -R 0 " + o.StateDir)
	}()
	steps()
}
