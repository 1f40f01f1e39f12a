package host

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	resources = flag.Int("resources", 500, "how many files the storm's program manages")
	rounds    = flag.Int("rounds", 6, "the fewest rounds of the storm")
	storm     = flag.Duration("storm", 0, "how long the storm lasts; with this, memory and state size are checked too")
)

const (
	plotSize   = 100
	historyMiB = 4
)

// A gauge is something that must not grow with time.
type gauge struct {
	name string
	read func() float64
	// slack is the growth that counts as noise, as a share.
	slack   float64
	samples []float64
}

type weather struct {
	*host
	random *rand.Rand
	farm   farm
	agent  *process
	drifts int
}

func TestStorm(t *testing.T) {
	t.Parallel()
	w := &weather{host: newHost(t), random: seeded(t), farm: farm{plots: *resources / plotSize, files: plotSize, editions: map[int]int{}}}
	w.edit(w.farm.version())
	w.agent = w.host.agent("--metrics=127.0.0.1:0", fmt.Sprint("--history-size=", historyMiB))
	w.awaitConverged(w.agent)
	idle := []*gauge{
		{name: "goroutines", read: w.metric("go_goroutines")},
		{name: "descriptors", read: w.metric("process_open_fds")},
		{name: "watches", read: func() float64 { _, held := w.agent.inotify(); return float64(held) }},
	}
	sizes := []*gauge{
		{name: "resident bytes", read: w.metric("process_resident_memory_bytes"), slack: 0.2},
		{name: "heap goal", read: w.metric("go_memstats_next_gc_bytes"), slack: 0.1},
		{name: "state bytes", read: func() float64 { return w.size("") - w.size("history") }, slack: 0.1},
	}
	for _, g := range idle {
		g.samples = append(g.samples, g.read())
	}

	round := 0
	for end := time.Now().Add(*storm); round < *rounds || time.Now().Before(end); round++ {
		w.blow()
		w.awaitConverged(w.agent)
		for _, g := range idle {
			w.awaitReturn(g)
		}
		for _, g := range sizes {
			g.samples = append(g.samples, g.read())
		}
	}
	t.Logf("seed %d: %d rounds on %d files: %d drifts, %d loads, %d changes, %d reverts, %d failures, %d warnings", *seed, round, *resources, w.drifts,
		w.agent.count("loaded"), w.agent.count("changed"), w.agent.count("reverted"), w.agent.count("failed"), w.agent.count("warning"))
	for _, g := range slices.Concat(idle, sizes) {
		g.report(t)
	}
	if size := w.size("history"); *storm > 0 && size > 2*historyMiB<<20 {
		t.Errorf("the history has %.0f bytes, with a limit of %d MiB", size, historyMiB)
	}
	w.agent.stop()
	w.restore(tree{})
}

// blow disturbs a fifth of the files, and edits the program in the midst of that.
func (w *weather) blow() {
	w.drift(*resources / 10)
	if w.random.IntN(3) == 0 {
		w.edit(version{program: `resource "file" {`})
		w.drift(*resources / 100)
	}
	w.farm.season++
	for range 1 + w.farm.plots/10 {
		w.farm.editions[w.random.IntN(w.farm.plots)] = w.farm.season
	}
	w.edit(w.farm.version())
	w.drift(*resources / 10)
}

// drift spares the files that come and go: a revert would rescue them, and the state grow by design.
func (w *weather) drift(files int) {
	for range files {
		name := w.path(treeDir, fmt.Sprintf("p%d/%s%d", w.random.IntN(w.farm.plots), lastingPrefix, w.random.IntN(plotSize-plotSize/10)))
		var err error
		spoilt := []byte(fmt.Sprint("drift ", w.drifts))
		switch w.random.IntN(4) {
		case 0:
			err = os.WriteFile(name, spoilt, 0o644)
		case 1:
			err = os.Remove(name)
		case 2:
			err = os.Chmod(name, 0o666)
		case 3:
			err = errors.Join(os.WriteFile(w.path("swap"), spoilt, 0o600), os.Rename(w.path("swap"), name))
		}
		w.drifts++
		if !errors.Is(err, fs.ErrNotExist) {
			must(w.t, err)
		}
	}
}

// awaitReturn waits until a gauge is back at what it was before the storm.
func (w *weather) awaitReturn(g *gauge) {
	var now float64
	w.agent.await(func() string {
		now = g.read()
		return unless(now <= g.samples[0], fmt.Sprintf("there are %.0f %s, and there were %.0f", now, g.name, g.samples[0]))
	})
	g.samples = append(g.samples, now)
}

// report takes the first quarter of a storm for warming up, and holds the last to the second.
func (g *gauge) report(t *testing.T) {
	var medians [4]float64
	for i := range medians {
		quarter := slices.Sorted(slices.Values(g.samples[i*len(g.samples)/4 : (i+1)*len(g.samples)/4]))
		medians[i] = quarter[len(quarter)/2]
	}
	t.Logf("%-14s by quarters %.0f, at most %.0f", g.name, medians, slices.Max(g.samples))
	if *storm > 0 && g.slack > 0 && medians[3] > medians[1]*(1+g.slack) {
		t.Errorf("%s have grown", g.name)
	}
}

var metricsURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+/metrics`)

func (w *weather) metric(name string) func() float64 {
	url := metricsURL.FindString(w.agent.said())
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return func() float64 {
		response, err := client.Get(url)
		must(w.t, err)
		defer func() { _ = response.Body.Close() }()
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if text, ok := strings.CutPrefix(lines.Text(), name+" "); ok {
				value, err := strconv.ParseFloat(text, 64)
				must(w.t, err)
				return value
			}
		}
		w.t.Fatalf("there is no metric %s", name)
		return 0
	}
}

// size returns the bytes in a directory of the state.
func (h *host) size(dir string) (bytes float64) {
	_ = filepath.Walk(h.state(dir), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() { // the history drops files
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}
