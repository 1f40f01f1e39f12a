package lang

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/spec"
)

var seeds = flag.Int("seeds", 60, "how many random programs to follow")

// A trial follows one random program through random changes.
type trial struct {
	*rig
	random *rand.Rand
	// sent and facts are the latest that the program was told.
	sent  map[string]spec.Output
	facts cty.Value
}

func newTrial(t *testing.T, seed int) (_ *trial, program string) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for {
		program = randomProgram(random)
		dir := write(t, program)
		p, diags := loadDir(dir, Options{})
		if diags == nil {
			return &trial{rig: newRig(t, dir, p), random: random, sent: map[string]spec.Output{}, facts: p.facts()}, program
		}
		for _, d := range diags {
			if d.Summary == "Dependency cycle" || d.Summary == "Cannot evaluate" {
				t.Fatalf("%s\n%s", explain(dir, diags), program)
			}
		}
	}
}

func (r *trial) change() spec.Delta {
	if r.random.IntN(8) == 0 {
		r.facts = hostFacts(pick(r.random, letters...), pick(r.random, letters...))
		return r.SetFacts(r.facts)
	}
	var batch []spec.Output
	for _, address := range r.instances() {
		v := r.vertices[address]
		if !v.WantOutputs || v.Unknown || v.Err != nil || r.random.IntN(3) > 0 {
			continue
		}
		output := spec.Output{Address: address, Resource: v.Resource, Values: outputs{pick(r.random, letters...), letters[r.random.IntN(4):]}}
		switch r.random.IntN(20) {
		case 0:
			output.Values = nil // as in a plan
		case 1:
			output.Resource = &thing{Text: "from before an edit"}
		}
		batch, r.sent[address] = append(batch, output), output
	}
	return r.Update(batch)
}

// check returns the first property that does not hold.
func (r *trial) check() error {
	full, _ := loadDir(r.dir, Options{
		Previous: &Program{environment: environment{feedback: feedback{outputs: r.outputs}}},
		Host:     r.Program.facts,
	})
	want := newRig(r.t, r.dir, full).vertices
	for _, address := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(r.vertices))) {
		if got, want := r.vertices[address], want[address]; got == nil || want == nil || !got.Equal(want) {
			return fmt.Errorf("%s is\n%+v\nbut a full evaluation gives\n%+v", address, got, want)
		}
	}
	if r.spent != full.spent {
		return fmt.Errorf("the cost is counted as %v, but is %v", r.spent, full.spent)
	}
	if err := r.checkNothingIsLost(); err != nil {
		return err
	}
	wiring := r.wire()
	for address, v := range r.vertices {
		if v.Unknown && v.Err == nil && !follows(wiring, address, r.isAwaited) {
			return fmt.Errorf("%s is unknown, but follows nothing that it could wait for", address)
		}
	}
	return nil
}

func (r *trial) checkNothingIsLost() error {
	if _, rejected := r.rejected[""]; !rejected && !r.Program.facts().RawEquals(r.facts) {
		return fmt.Errorf("the facts are %#v, not %#v", r.Program.facts(), r.facts)
	}
	for address, sent := range r.sent {
		_, rejected := r.rejected[address]
		if r.vertices[address] == nil {
			delete(r.sent, address)
		} else if !rejected && !reflect.DeepEqual(r.outputs[address], &produced{sent.Resource, sent.Values}) {
			return fmt.Errorf("the outputs of %s were neither taken nor set aside", address)
		}
	}
	return nil
}

// isAwaited reports whether a vertex will either fail or bring news.
func (r *trial) isAwaited(v *spec.Vertex) bool {
	known := r.outputs[v.Address]
	return v.Err != nil || v.WantOutputs && !v.Unknown && (known == nil || known.values == nil || !known.belongTo(v.Resource))
}

func TestDeltasAddUpToAFullEvaluation(t *testing.T) {
	var changed, removed, problems, rejections int
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, program := newTrial(t, seed)
			for step := range 15 {
				delta := r.apply(r.change())
				changed, removed = changed+len(delta.Changed), removed+len(delta.Removed)
				problems, rejections = problems+len(delta.Problems), rejections+len(r.rejected)
				if err := r.check(); err != nil {
					t.Fatalf("step %d: %v\n%s", step, err, program)
				}
			}
		})
	}
	if min(changed, removed, problems, rejections) == 0 {
		t.Errorf("too little happened: %d changed, %d removed, %d problems, %d rejections", changed, removed, problems, rejections)
	}
}

func TestALostDeltaIsNoticed(t *testing.T) {
	for seed, lost := 0, 0; lost < 5; seed++ {
		r, _ := newTrial(t, seed)
		if delta := r.change(); delta.Changed != nil || delta.Removed != nil {
			lost++
			if r.check() == nil {
				t.Errorf("seed %d: the graph passes without %+v", seed, delta)
			}
		}
	}
}
