package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
)

// TestMain starts os/signal's goroutine, which cannot live in a synctest bubble.
func TestMain(m *testing.M) {
	_ = New(Options{}).Close()
	m.Run()
}

// stalled is a reader that takes nothing until it is released.
type stalled struct {
	strings.Builder
	release chan struct{}
}

func (s *stalled) Write(text []byte) (int, error) {
	<-s.release
	return s.Builder.Write(text)
}

// flood emits 100 events that weigh a megabyte each to a stalled reader.
func flood(t *testing.T, mode Mode) string {
	out := &stalled{release: make(chan struct{})}
	p := New(Options{Mode: mode, Out: out, Err: out})
	p.Emit(created("file.first"))
	synctest.Wait()
	heavy := event.Event{Type: event.Changed, Address: "file.heavy", Changes: []resource.Diff{{After: strings.Repeat("x", 1<<20)}}}
	for range 100 {
		p.Emit(heavy)
	}
	p.Emit(converged(event.Summary{Changed: 101}))
	close(out.release)
	must(t, p.Close())
	return out.String()
}

func TestOnlyAnAgentDropsEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if n := strings.Count(flood(t, Apply), "file.heavy"); n != 100 {
			t.Errorf("apply printed %d of 100", n)
		}
		text := flood(t, Run)
		if strings.Count(text, "file.heavy") != 32 || !strings.Contains(text, "dropped 68 events") || !strings.Contains(text, "101 changed") {
			t.Errorf("run printed:\n%s", text)
		}
	})
}

func TestStalledReaderCannotKeepAnAgentAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &stalled{release: make(chan struct{})}
		defer close(out.release)
		emitAll(t, New(Options{Mode: Run, Out: out}), created("file.a"))
	})
}

// TestClosedStdoutIsNotFatal needs a process, as only descriptors 1 and 2 can kill.
func TestClosedStdoutIsNotFatal(t *testing.T) {
	if os.Getenv("RENDER_TEST_CHILD") != "" {
		emitAll(t, New(Options{Out: os.Stdout, Err: os.Stderr}), troubled...)
		syscall.Exit(0) // before the test's own report meets the pipe
	}
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.Stdout = append(os.Environ(), "RENDER_TEST_CHILD=1"), writer
	must(t, errors.Join(child.Run(), writer.Close()))
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestCloseReportsLostOutput(t *testing.T) {
	p := New(Options{Out: fullDisk{}})
	p.Emit(created("file.a"))
	if err := p.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkTenThousandChanges(b *testing.B) {
	events := make([]event.Event, 10_000)
	for i := range events {
		events[i] = created(fmt.Sprintf("file.site[%d]", i))
	}
	for _, json := range []bool{false, true} {
		b.Run(fmt.Sprint("json=", json), func(b *testing.B) {
			for b.Loop() {
				emitAll(b, New(Options{Mode: Apply, JSON: json, Out: io.Discard}), events...)
			}
		})
	}
}
