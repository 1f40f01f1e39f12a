package engine_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
)

var seeds = flag.Uint64("seeds", 15, "how many random programs to try")

const randomItems = 16

// randomProgram has items, edges that point forward, and a listener of each item.
type randomProgram struct {
	*host
	random  *rand.Rand
	values  [randomItems]string // empty if the item is not in the program
	renames [randomItems]int
	removed [randomItems]bool
	parents [randomItems][]int
}

func newRandomProgram(h *host, seed uint64) *randomProgram {
	p := &randomProgram{host: h, random: rand.New(rand.NewPCG(seed, 0))}
	for i := range randomItems {
		p.values[i] = "first"
		for parent := range i {
			if p.random.IntN(5) == 0 {
				p.parents[i] = append(p.parents[i], parent)
			}
		}
	}
	return p
}

func (p *randomProgram) address(i int) string { return fmt.Sprintf("item.n%d_%d", i, p.renames[i]) }

func (p *randomProgram) vertices() (vertices []*spec.Vertex) {
	for i, value := range p.values {
		options := []option{at(p.address(i))}
		for _, parent := range p.parents[i] {
			options = append(options, after(p.address(parent)))
		}
		if i%4 == 0 {
			options = append(options, oneAtATime)
		}
		if value != "" {
			vertices = append(vertices, p.item(fmt.Sprint(i), value, options...))
		}
		vertices = append(vertices, p.task(fmt.Sprint("listener", i), refreshOn(p.address(i))))
	}
	p.random.Shuffle(len(vertices), func(i, j int) { vertices[i], vertices[j] = vertices[j], vertices[i] })
	return vertices
}

func forEachSeed(t *testing.T, test func(p *randomProgram)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			onHost(t, func(h *host) { test(newRandomProgram(h, seed)) })
		})
	}
}

func TestRandomProgramsApplyAndRevertInOrder(t *testing.T) {
	forEachSeed(t, func(p *randomProgram) {
		for i, parents := range p.parents {
			wantParents := func(context.Context, resource.Run) error {
				runtime.Gosched()
				for _, parent := range parents {
					p.wantValue(fmt.Sprint("/", parent), "first")
				}
				return nil
			}
			p.on(fmt.Sprint("check /", i), wantParents)
			p.on(fmt.Sprint("restore /", i), wantParents)
		}
		p.once(settings{parallelism: 1 + p.random.IntN(8)}, p.vertices()...).wantSummary(0, 0)
		p.revert().wantSummary(0, 0)
		if _, changes := p.takeSteps(); len(changes) != 4*randomItems || len(slices.Compact(sorted(changes))) != len(changes) {
			p.Errorf("the changes are %q", changes)
		}
		p.wantEmptyJournal()
	})
}

// Drift, edits, renames, removals, failures and crashes all meet jobs under way.
func TestRandomUpheavalEndsConverged(t *testing.T) {
	forEachSeed(t, func(p *randomProgram) {
		var busy [randomItems]sync.Mutex
		for i := range randomItems {
			exclusive := func(ctx context.Context, run resource.Run) error {
				if !busy[i].TryLock() {
					p.Errorf("two jobs work on /%d", i)
					return nil
				}
				defer busy[i].Unlock()
				return sleeping(time.Duration(i)*100*time.Millisecond)(ctx, run)
			}
			for _, step := range []string{"check /", "set /", "restore /"} {
				p.on(fmt.Sprint(step, i), exclusive)
			}
		}
		s := p.agent(p.vertices()...)
		for step := range 40 {
			s = p.disturb(s, fmt.Sprint("step", step))
			time.Sleep(time.Duration(p.random.IntN(3)) * time.Second)
		}
		for i := range randomItems {
			p.on(fmt.Sprint("wrote /", i), nil)
		}
		pass(time.Hour)
		p.wantConverged(s)
	})
}

func (p *randomProgram) disturb(s *session, value string) *session {
	i := p.random.IntN(randomItems)
	switch action := p.random.IntN(12); {
	case action == 0:
		s.crash()
		s = p.start(settings{agent: true, prune: true})
	case action == 1:
		p.on(fmt.Sprint("wrote /", i), failing)
	case action == 2:
		p.values[i], p.removed[i] = "", true
	case p.values[i] == "" || action < 6:
		p.values[i] = value
	case action < 8:
		p.renames[i]++
	default:
		p.write(fmt.Sprint("/", i), "drifted")
		return s
	}
	s.load(p.vertices()...)
	return s
}

func (p *randomProgram) wantConverged(s *session) {
	_, changes := p.takeSteps()
	slices.Reverse(changes)
	for i, value := range p.values {
		if value == "" {
			continue
		}
		p.wantValue(fmt.Sprint("/", i), value)
		set, ran := slices.Index(changes, fmt.Sprint("set /", i)), slices.Index(changes, fmt.Sprint("run listener", i))
		if set >= 0 && (ran < 0 || ran > set) {
			p.Errorf("the last change of /%d was followed by no refresh", i)
		}
	}
	p.wantList("notes", p.keys(journal.Notes), nil)
	p.must(s.kill())
	p.revert()
	for i := range randomItems {
		// An item that came back may have found drift there, which is then its original.
		if path := fmt.Sprint("/", i); !p.removed[i] || p.read(path) != "drifted" {
			p.wantValue(path, "")
		}
	}
	p.wantEmptyJournal()
}
