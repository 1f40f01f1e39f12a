package exec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tend/tend/engine/resource"
)

// maxSuccesses bounds the memo of a command whose once_per follows a clock.
const maxSuccesses = 10_000

// memo is what the state holds of an exec.
type memo struct {
	Last *outcome `json:"last,omitempty"`
	// Succeeded holds hashes of values of once_per, the oldest first.
	Succeeded []string `json:"succeeded,omitempty"`
}

type outcome struct {
	Stdout   []byte `json:"stdout,omitempty"`
	Stderr   []byte `json:"stderr,omitempty"`
	ExitCode int    `json:"exit_code"`
	Cut      bool   `json:"cut,omitempty"`
}

type execOutputs struct {
	Stdout   *string `tend:"stdout" doc:"The first MiB of the last run's standard output, or null before the first run."`
	Stderr   *string `tend:"stderr" doc:"The same of its standard error."`
	ExitCode *int    `tend:"exit_code" doc:"The last run's exit status, -1 if it was killed, or null before the first run."`
}

func (m memo) outputs() execOutputs {
	if m.Last == nil {
		return execOutputs{}
	}
	return execOutputs{Stdout: new(string(m.Last.Stdout)), Stderr: new(string(m.Last.Stderr)), ExitCode: new(m.Last.ExitCode)}
}

func (m memo) warnIfCut(run resource.Run) {
	if m.Last != nil && m.Last.Cut && run.Info().WantsOutputs {
		run.Warn("the command printed more than 1 MiB, and its outputs hold only the first")
	}
}

func (m memo) hasSucceeded(oncePer cty.Value) bool {
	return !oncePer.IsNull() && slices.Contains(m.Succeeded, hashValue(oncePer))
}

func (m *memo) addSuccess(oncePer cty.Value) {
	m.Succeeded = append(m.Succeeded, hashValue(oncePer))
	m.Succeeded = m.Succeeded[max(0, len(m.Succeeded)-maxSuccesses):]
}

// hashValue takes 2 and "2" for one value, as the language mostly does.
func hashValue(v cty.Value) string {
	if text, err := convert.Convert(v, cty.String); err == nil {
		return hash(text.AsString())
	}
	encoded, err := ctyjson.Marshal(v, v.Type())
	if err != nil {
		return hash(v.GoString()) // it holds an infinity
	}
	return hash(string(encoded))
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// hashedText and hashedCommand are arguments that are stored as hashes. They may
// be secret and a revert does not need them, but they tell a renamed command from
// a different one.
type (
	hashedText    string
	hashedCommand struct{ resource.Command }
)

func (t hashedText) MarshalJSON() ([]byte, error) { return json.Marshal(hash(string(t))) }

func (c hashedCommand) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"sha256": hash(strings.Join(c.Args(), "\x00"))})
}

// Restore implements [resource.Restorer]. The values of once_per that have run stay so.
func (*exec) Restore(now, former []byte) ([]byte, error) {
	var restored, present memo
	err := json.Unmarshal(former, &restored)
	if err == nil && now != nil {
		err = json.Unmarshal(now, &present)
	}
	if err != nil {
		return nil, err
	}
	present.Last = restored.Last
	return json.Marshal(present)
}
