package asg

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/resources/asg/internal/simulator"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/value"
)

const (
	blue  = "arn:aws:elasticloadbalancing:test:123456789012:targetgroup/blue/1"
	green = "arn:aws:elasticloadbalancing:test:123456789012:targetgroup/green/2"
	topic = "arn:aws:sns:test:123456789012:events"
)

// server is the one endpoint of all tests. Each has a region of its own in it.
var server simulator.Server

var quickTiming = timing{
	minPoll: time.Millisecond, maxPoll: 20 * time.Millisecond, lag: time.Minute, optionalRead: time.Minute, firstRetry: time.Millisecond, tick: 10 * time.Millisecond,
	renewPeriod: time.Hour, renewDeadline: time.Hour, lease: time.Millisecond, // a tend that was killed is soon taken for dead
}

// TestMain leaves the SDK nothing of this machine's, and nowhere to go but loopback.
func TestMain(m *testing.M) {
	endpoint := httptest.NewServer(&server)
	defer endpoint.Close()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			must(os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": endpoint.URL,
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		must(os.Setenv(name, value))
	}
	m.Run()
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// rig is a program, its state, and a region with the template web in versions 1 and 2.
type rig struct {
	testing.TB
	aws        *simulator.Region
	dir, state string
	timing     timing

	mu     sync.Mutex
	events []event.Event
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, aws: server.NewRegion(), dir: t.TempDir(), state: t.TempDir(), timing: quickTiming}
	r.aws.Delay = 2
	r.aws.AddTemplate("web", 2)
	for _, name := range []string{"front", blue, green} {
		r.aws.AddBalancer(name)
	}
	return r
}

func parallelRig(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

// body makes arguments of parts that are separated by "; ".
func body(parts ...string) string { return strings.ReplaceAll(strings.Join(parts, "\n"), "; ", "\n") }

func version(v string) string {
	return fmt.Sprintf("launch_template {; name = \"web\"; version = %q; }", v)
}

func sized(least, most, desired int) string {
	return fmt.Sprintf("min_size = %d; max_size = %d; desired_capacity = %d", least, most, desired)
}

func (r *rig) write(name, text string) {
	must(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o644))
}

// declare makes the program hold the group web.
func (r *rig) declare(arguments ...string) *rig {
	r.write("main.hcl", fmt.Sprintf("resource \"asg\" \"web\" {\nname = \"web\"\nregion = %q\n%s\n}\n", r.aws.Name, body(arguments...)))
	return r
}

// forget makes the next run that of another tend.
func (r *rig) forget() { r.state = r.TempDir() }

func (r *rig) options() agent.Options {
	return agent.Options{
		Path: r.dir, StateDir: r.state, Kinds: slices.Concat(kindsAt(r.timing), file.Kinds(), value.Kinds()),
		Emit: func(e event.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
		},
	}
}

type command func(context.Context, agent.Options) (event.Summary, error)

// try runs a command, with only its own events and calls on record.
func (r *rig) try(ctx context.Context, c command) (event.Summary, error) {
	r.events = nil
	r.aws.Do(func() { r.aws.Calls = nil })
	return c(ctx, r.options())
}

func (r *rig) do(c command) event.Summary {
	r.Helper()
	summary, err := r.try(r.Context(), c)
	if err != nil {
		r.Fatalf("%v\n%s", err, r.log())
	}
	return summary
}

// apply converges the program, and proves that by a plan.
func (r *rig) apply() {
	r.Helper()
	r.do(agent.Apply)
	if strings.Contains(r.log(), "warning") {
		r.Fatalf("the apply warned:\n%s", r.log())
	}
	events := r.events
	var calls []simulator.Call
	var intercept func(simulator.Call) simulator.Fault
	r.aws.Do(func() {
		calls, intercept, r.aws.Intercept = r.aws.Calls, r.aws.Intercept, nil
		r.aws.Settle()
	})
	if r.do(agent.Plan).Planned > 0 {
		r.Fatalf("the apply did not converge:\n%s", r.log())
	}
	r.aws.Do(func() { r.events, r.aws.Calls, r.aws.Intercept = events, calls, intercept })
}

func (r *rig) fails(c command, words ...string) {
	r.Helper()
	_, err := r.try(r.Context(), c)
	if err == nil {
		r.Fatalf("it did not fail:\n%s", r.log())
	}
	r.contains(err.Error()+"\n"+r.log(), words...)
}

func (r *rig) contains(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %v, want %v\n%s", what, got, want, r.log())
	}
}

func (r *rig) log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var log strings.Builder
	for _, e := range r.events {
		fmt.Fprintln(&log, e.Type, e.Address, e.Message, e.Step.Item, e.Step.Status, e.Step.Detail)
		for _, d := range e.Changes {
			fmt.Fprintf(&log, "  %s: %s -> %s\n", strings.TrimSpace(d.Field+" "+d.Item), d.Before, d.After)
		}
	}
	return log.String()
}

func (r *rig) web() *simulator.Group { return r.aws.Groups["web"] }

// shape gives the sizes, the version of each instance, and whether a roll is on record.
func (r *rig) shape() (shape string) {
	r.aws.Do(func() {
		g := r.web()
		if g == nil {
			shape = "absent"
			return
		}
		shape = fmt.Sprintf("%d..%d=%d %v", g.MinSize, g.MaxSize, g.DesiredCapacity, each(g.Live(), (*simulator.Instance).Version))
		if slices.ContainsFunc(g.Tags, func(t simulator.Tag) bool { return t.Key == rollTag }) {
			shape += " rolling"
		}
	})
	return shape
}

func (r *rig) ids() []string {
	return each(r.web().Live(), func(i *simulator.Instance) string { return i.InstanceId })
}

// calls returns the actions of the last command whose names hold a word.
func (r *rig) calls(word string) (actions []string) {
	r.aws.Do(func() { actions = each(r.aws.Calls, func(c simulator.Call) string { return c.Action }) })
	return where(actions, func(action string) bool { return strings.Contains(action, word) })
}

func isRead(action string) bool { return strings.Contains(action, ":Describe") }

func (r *rig) writes() []string { return slices.DeleteFunc(r.calls(""), isRead) }

func (r *rig) intercept(decide func(simulator.Call) simulator.Fault) {
	r.aws.Do(func() { r.aws.Intercept = decide })
}

// whileRunning takes steps beside an agent that has converged.
func (r *rig) whileRunning(steps func()) {
	r.Helper()
	r.events = nil
	ctx, stop := context.WithCancel(r.Context())
	ended := make(chan error)
	go func() { ended <- agent.Run(ctx, r.options(), nil) }()
	defer func() {
		stop()
		if <-ended != nil {
			r.Error("the agent failed")
		}
	}()
	r.eventually("the agent converges", func() bool { return strings.Contains(r.log(), "converged") })
	steps()
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never: %s\n%s", what, r.log())
		}
	}
}
