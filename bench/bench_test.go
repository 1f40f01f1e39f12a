package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func newTestBench(t *testing.T) *bench {
	return &bench{ctx: t.Context(), work: t.TempDir(), report: report{out: io.Discard}, sites: map[siteKey]*site{}}
}

// withFloor runs a test as a row, with a site of the floor's.
func withFloor(t *testing.T, test func(*site)) {
	t.Helper()
	b := newTestBench(t)
	err := b.try(func() {
		b.floor = b.build("bench/floor")
		test(b.site(floor, 150))
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFailureEndsTheRowAndWhatItStarted(t *testing.T) {
	b := newTestBench(t)
	var exited <-chan struct{}
	err := b.try(func() {
		_, exited = b.start(func(ctx context.Context) *exec.Cmd { return exec.CommandContext(ctx, "sleep", "600") })
		check(io.EOF)
		t.Error("the row went on")
	})
	if !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	select {
	case <-exited:
	default:
		t.Error("its process still runs")
	}
}

func TestVerifyFindsEveryFault(t *testing.T) {
	withFloor(t, func(s *site) {
		for want, damage := range map[string]func() error{
			"holds":        func() error { return corrupt(s.file(149)) },
			"-rw-r--r--":   func() error { return os.Chmod(s.file(3), 0o644) },
			"drwx------":   func() error { return os.Chmod(s.directory(1), 0o700) },
			"no such file": func() error { return os.Remove(s.file(0)) },
		} {
			s.converge()
			check(damage())
			if _, err := s.verify(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			s.timeRun()
		}
	})
}

func TestFloorRepairsDrift(t *testing.T) {
	withFloor(t, func(s *site) {
		s.bench.withAgents([]*site{s}, func([]*agent) {
			o := newObserver()
			defer o.close()
			o.timeReaction(s, 120, func() error { return corrupt(s.file(120)) })
		})
	})
}

func TestNoToolWinsByDoingNothing(t *testing.T) {
	for _, seeded := range []bool{false, true} {
		b, lazy := newTestBench(t), tool{name: "lazy", seeded: seeded, configure: func(s *site) { s.apply = []string{"true"} }}
		if b.try(func() { b.site(lazy, 3).timeConverged() }) == nil {
			t.Errorf("a run that wrote nothing counted, with seeded=%t", seeded)
		}
	}
}

func TestSandboxHasItsOwnNetwork(t *testing.T) {
	s, err := newSandbox()
	if err != nil {
		t.Skip("no network namespaces:", err)
	}
	const link = "/proc/self/ns/net"
	if ours := must(os.Readlink(link)); output(s.command(t.Context(), "readlink", link)) == ours {
		t.Errorf("both are in %s", ours)
	}
}

func TestTargets(t *testing.T) {
	var out strings.Builder
	r := report{out: &out}
	samples := times{9 * time.Second, time.Second, 250 * time.Millisecond}
	r.costsAtMost("a", samples.quantile(0.99), 12, label(10_000), samples.quantile(0))
	r.beatsCFEngine("b", samples, times{8 * time.Second}, 8)
	r.beatsCFEngine("c", samples, nil, 3)
	r.printTargets()
	want := `
## Targets

| What | Measured | Target | Result |
| --- | --- | --- | --- |
| a | 9.00 s against 250 ms: 36.0x | at most 12x W(10,000) | **missed** |
| b | 1.00 s against 8.00 s: 8.00x | 8x as fast as CFEngine | met |
| c | 1.00 s | 3x as fast as CFEngine | no CFEngine |
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}
