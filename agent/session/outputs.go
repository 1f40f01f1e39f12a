package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/internal/secret"
)

const outputsKey = "root"

// Output is the last known value of an output block.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// Outputs returns the outputs that the last apply or the running agent has stored.
func Outputs(ctx context.Context, dir state.Program) (map[string]Output, error) {
	snapshot, err := dir.Snapshot(ctx)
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
}

func readOutputs(from journal.Journal) (*outputStore, error) {
	store := &outputStore{}
	var err error
	store.stored, err = from.Get(journal.Outputs, outputsKey)
	if err == nil && store.stored != nil {
		err = json.Unmarshal(store.stored, &store.values)
	}
	if err != nil {
		return store, fmt.Errorf("reading the stored outputs: %w", err)
	}
	return store, nil
}

// updateOutputs stores what has changed. An output that is unknown keeps its last value.
func (s *Session) updateOutputs() {
	current := s.evaluated.Outputs()
	if current == nil {
		return
	}
	values := make(map[string]Output, len(current))
	for name, value := range current {
		if encoded, err := Encode(value); err == nil {
			// A command may have printed another program's secret.
			encoded.Sensitive = encoded.Sensitive || secret.Process.Holds(s.evaluated.Scrubber().Scrub(string(encoded.Value)))
			values[name] = encoded
		} else if !errors.Is(err, ErrUnknown) {
			s.Warn(fmt.Sprintf("the output %q cannot be stored: %v", name, err))
		} else if old, ok := s.outputs.values[name]; ok {
			values[name] = old
		}
	}
	s.outputs.store(values, s.program)
	if s.config.Outputs != nil {
		s.config.Outputs(current, values)
	}
}

func (s *outputStore) store(values map[string]Output, program *engine.Program) {
	s.values = values
	if encoded, _ := json.Marshal(values); !bytes.Equal(encoded, s.stored) { // its parts are valid JSON
		s.stored = encoded
		program.Store(outputsKey, encoded)
	}
}

// ErrUnknown is the error for a value with an unknown part.
var ErrUnknown = errors.New("the value is not known: it depends on a variable with no value, or on a resource that has yet to converge")

// Encode returns a value as JSON. It fails if any part of it is unknown.
func Encode(value cty.Value) (Output, error) {
	plain, marks := value.UnmarkDeep()
	if !plain.IsWhollyKnown() {
		return Output{}, ErrUnknown
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: plain}.MarshalJSON()
	return Output{Value: encoded, Sensitive: len(marks) > 0}, err
}
