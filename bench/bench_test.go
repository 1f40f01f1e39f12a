package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestBench(t *testing.T) *bench {
	return &bench{ctx: t.Context(), work: t.TempDir(), report: report{out: io.Discard}, sites: map[siteKey]*site{}}
}

func floorSite(t *testing.T) *site {
	b := newTestBench(t)
	var err error
	b.floor, err = b.build("bench/floor")
	must(t, err)
	return b.site(floor, 150)
}

func TestVerifyFindsEveryFault(t *testing.T) {
	s := floorSite(t)
	for want, damage := range map[string]func() error{
		"holds":        func() error { return corrupt(s.file(149)) },
		"-rw-r--r--":   func() error { return os.Chmod(s.file(3), 0o644) },
		"drwx------":   func() error { return os.Chmod(s.directory(1), 0o700) },
		"no such file": func() error { return os.Remove(s.file(0)) },
	} {
		must(t, s.converge())
		must(t, damage())
		if _, err := s.verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		_, err := s.timeRun()
		must(t, err)
	}
}

func TestFloorRepairsDrift(t *testing.T) {
	s := floorSite(t)
	must(t, s.bench.withAgents([]*site{s}, func([]*agent) error {
		return withObserver(func(o observer) error {
			_, err := o.timeReaction(s.tree, 120, func() error { return corrupt(s.file(120)) })
			return err
		})
	}))
}

func TestNoToolWinsByDoingNothing(t *testing.T) {
	for _, seeded := range []bool{false, true} {
		lazy := tool{name: "lazy", seeded: seeded, configure: func(s *site) error {
			s.apply = []string{"true"}
			return nil
		}}
		if _, err := newTestBench(t).site(lazy, 3).timeConverged(); err == nil {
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
	ours, err := os.Readlink(link)
	must(t, err)
	theirs, err := s.command(t.Context(), "readlink", link).Output()
	must(t, err)
	if strings.TrimSpace(string(theirs)) == ours {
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
