package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang"
)

const outputsKey = "root"

// Output is the last known value of an output block.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// Outputs returns the outputs that the last apply or the running agent has stored.
func Outputs(ctx context.Context, o Options) (map[string]Output, error) {
	name, err := o.programName()
	if err != nil {
		return nil, err
	}
	dir, err := o.locate(name)
	if err != nil {
		return nil, err
	}
	snapshot, err := dir.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	store, err := readOutputs(snapshot)
	if err == nil && store.stored == nil {
		err = errors.New("the program has no state yet, and so no outputs: apply it first, with the same --state-dir and --name")
	}
	return store.values, err
}

// outputStore keeps the program's outputs in its journal, as one entry.
type outputStore struct {
	values map[string]Output
	stored []byte
	// changed, if set, is told of all outputs and of their stored values.
	changed func(map[string]cty.Value, map[string]Output)
}

func readOutputs(from journal.Journal) (*outputStore, error) {
	store := &outputStore{}
	var err error
	if store.stored, err = from.Get(journal.Outputs, outputsKey); err == nil && store.stored != nil {
		err = json.Unmarshal(store.stored, &store.values)
	}
	if err != nil {
		return store, fmt.Errorf("reading the stored outputs: %w", err)
	}
	return store, nil
}

// update stores what has changed. An output that is unknown keeps its last value.
func (s *outputStore) update(evaluated *lang.Program, program *engine.Program, warn func(string)) {
	current := evaluated.Outputs()
	if current == nil {
		return
	}
	values := make(map[string]Output, len(current))
	for name, value := range current {
		if encoded, err := encode(value); err == nil {
			// A command may have printed another program's secret.
			encoded.Sensitive = encoded.Sensitive || secret.Process.Holds(evaluated.Scrubber().Scrub(string(encoded.Value)))
			values[name] = encoded
		} else if !errors.Is(err, errUnknown) {
			warn(fmt.Sprintf("the output %q cannot be stored: %v", name, err))
		} else if old, ok := s.values[name]; ok {
			values[name] = old
		}
	}
	if s.store(values, program); s.changed != nil {
		s.changed(current, values)
	}
}

func (s *outputStore) clear(program *engine.Program) {
	if s.stored != nil {
		s.store(map[string]Output{}, program)
	}
}

func (s *outputStore) store(values map[string]Output, program *engine.Program) {
	s.values = values
	if encoded, _ := json.Marshal(values); !bytes.Equal(encoded, s.stored) { // its parts are valid JSON
		s.stored = encoded
		program.Store(outputsKey, encoded)
	}
}

var errUnknown = errors.New("the value is not known: it depends on a variable with no value, or on a resource that has yet to converge")

// encode returns a value as JSON. It fails if any part of it is unknown.
func encode(value cty.Value) (Output, error) {
	plain, marks := value.UnmarkDeep()
	if !plain.IsWhollyKnown() {
		return Output{}, errUnknown
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: plain}.MarshalJSON()
	return Output{Value: encoded, Sensitive: len(marks) > 0}, err
}
