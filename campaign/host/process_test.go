package host

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience is for a machine that is heavily loaded.
const patience = 2 * time.Minute

// A process is a tend at work, and what it has said.
type process struct {
	t       *testing.T
	command *exec.Cmd
	// ended is closed once it is gone, with every command that it started.
	ended chan struct{}

	mu sync.Mutex
	// counts has the number of each event, and last the last event.
	counts map[string]int
	last   event
	// remarks are the lines that tell of no change.
	remarks []string
}

type event struct {
	Event           string
	Failed, Blocked int
}

func startProcess(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	output, input, err := os.Pipe()
	must(t, err)
	// Commands inherit the extra descriptor, so the output ends only with the last of them.
	command.Stdout, command.Stderr, command.ExtraFiles = input, input, []*os.File{input}
	must(t, command.Start())
	must(t, input.Close())
	p := &process{t: t, command: command, ended: make(chan struct{}), counts: map[string]int{}}
	go func() {
		defer close(p.ended)
		p.listen(output)
		_, _ = output.Close(), command.Wait() // the status is in the command
	}()
	t.Cleanup(func() {
		p.signal(syscall.SIGKILL)
		<-p.ended
	})
	return p
}

func (p *process) listen(output io.Reader) {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, 1<<28)
	for lines.Scan() {
		var e event
		_ = json.Unmarshal(lines.Bytes(), &e) // the rest is text
		p.mu.Lock()
		p.counts[e.Event]++
		if e.Event != "" && e.Event != "warning" {
			p.last = e
		}
		if e.Event != "changed" && e.Event != "reverted" && e.Event != "converged" {
			p.remarks = append(p.remarks, lines.Text())
		}
		p.mu.Unlock()
	}
}

func (p *process) pid() int { return p.command.Process.Pid }

func (p *process) signal(s syscall.Signal) { _ = p.command.Process.Signal(s) } // it may be gone

func (p *process) count(event string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[event]
}

// atRest reports whether its last word is that all has converged.
func (p *process) atRest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last == event{Event: "converged"}
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.remarks, "\n")
}

func (p *process) String() string {
	said := p.said()
	if len(said) > 4000 {
		said = said[:2000] + "\n...\n" + said[len(said)-2000:]
	}
	return fmt.Sprintf("%q said:\n%s", p.command.Args, said)
}

// status waits for its end. It is -1 after a signal.
func (p *process) status() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT)
		<-p.ended
		p.t.Fatalf("it hangs: %v\n%s", p.command.Args, p.said())
	}
	return p.command.ProcessState.ExitCode()
}

func (p *process) succeeds() {
	p.t.Helper()
	if status := p.status(); status != 0 {
		p.t.Fatalf("exit status %d: %v", status, p)
	}
}

// refuses checks that it fails in good order, and says all of these things.
func (p *process) refuses(phrases ...string) {
	p.t.Helper()
	if status := p.status(); status != 1 {
		p.t.Fatalf("exit status %d, not 1: %v", status, p)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.said(), phrase) {
			p.t.Fatalf("it does not say %q: %v", phrase, p)
		}
	}
}

func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.succeeds()
}

// await asks what is lacking until nothing is. The process must live meanwhile.
func (p *process) await(lacking func() string) {
	p.t.Helper()
	deadline := time.After(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		lack := lacking()
		if lack == "" {
			return
		}
		select {
		case <-p.ended:
			p.t.Fatalf("it ended with %v, and %s\n%v", p.command.ProcessState, lack, p)
		case <-deadline:
			p.t.Fatalf("after %v, %s\n%v", patience, lack, p)
		case <-time.After(pause):
		}
	}
}

func (p *process) awaitSaying(phrase string) {
	p.t.Helper()
	p.await(func() string { return unless(strings.Contains(p.said(), phrase), "it has not said "+phrase) })
}

func unless(met bool, lack string) string {
	if met {
		return ""
	}
	return lack
}
