package fleet

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/campaign/internal/binary"
	"github.com/tend/tend/internal/throwaway"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the faults and the updates")
	agents   = flag.Int("agents", 4, "how many agents there are, from 4 to 99")
	faults   = flag.Int("faults", 0, "how many faults to draw from all that there are (default three quick ones)")
	only     = flag.String("only", "", "draw only the faults whose names match this pattern, such as 'kill.*leader'")
	lease    = flag.Duration("lease", 2*time.Second, "the agents' --lease-ttl")
	patience = flag.Duration("patience", 4*time.Minute, "how long to wait for any one thing")
	tail     = flag.Int("tail", 30, "how many lines of each record to show after a failure")
	built    = flag.String("tend", "", "the binary to run (default one that is built for the test)")
)

// thorough reports whether there is time for what takes seconds of waiting.
func thorough() bool { return *faults > 0 }

func TestFleetOutlastsFaultsAndARestore(t *testing.T) {
	if !throwaway.Inside() {
		runOnThrowawayHost(t)
		return
	}
	t.Logf("seed %d, %d agents", *seed, *agents)
	f := newFleet(t, *built)
	f.tend("kv", "put", "anchor", "here")
	f.succeed(deployments...)
	f.converge()

	schedule, during := quickFaults, 0
	if thorough() {
		schedule = f.schedule(*faults)
	}
	for i, x := range schedule {
		if f.endure(x, []string{good, bad, good}[i%3]) {
			during++
		}
		f.converge()
	}
	t.Log("hold")
	f.hold()
	t.Log("restore")
	f.restore()
	f.endLife()

	h := f.history()
	f.check(h)
	t.Logf("%6d faults, %d of them during an update", len(schedule), during)
	counts := figures(h)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%6d %s", counts[name], name)
	}
	if counts["fenced writes"] == 0 || counts["changes under the semaphore"] == 0 {
		t.Error("the checks had nothing to go on")
	}
}

// runOnThrowawayHost runs the test again where the bridge, /run/netns and all processes
// are its own and end with it, however it ends.
func runOnThrowawayHost(t *testing.T) {
	host := throwaway.Host{Needs: []string{"nft"}}
	if err := host.Missing(); err != nil {
		t.Skip(err)
	}
	if *agents < 4 || *agents > 99 {
		t.Fatal("-agents must be from 4 to 99")
	}
	if *built == "" {
		*built = binary.Build(t)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	argv := []string{self, "-test.v", "-test.run=^" + t.Name() + "$", "-tend=" + *built}
	flag.Visit(func(given *flag.Flag) {
		if !strings.HasPrefix(given.Name, "test.") {
			argv = append(argv, "-"+given.Name+"="+given.Value.String())
		}
	})
	output := t.Output()
	if err := host.Run(t.Context(), argv, output, output); err != nil {
		t.Fatal(err)
	}
}
