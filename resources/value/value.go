// Package value has the kind that turns a change of a value into a refresh.
package value

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tend/tend/engine/resource"
)

//go:embed value.md
var doc string

// Kinds returns the value kind.
func Kinds() []*resource.Kind {
	return []*resource.Kind{{Name: "value", Doc: doc, New: func() resource.Resource { return &value{} }}}
}

type value struct {
	Value cty.Value `tend:"value,bulk" doc:"The value to follow. A reference to the resource gives it back."`
}

type memo struct {
	// SHA256 is that of the value as JSON, and empty for null.
	SHA256 string `json:"sha256,omitempty"`
}

func (v *value) CheckApply(_ context.Context, run resource.Run) error {
	text, now, err := v.encode()
	if err != nil {
		return err
	}
	var before memo
	if _, err := run.State().Recall(&before); err != nil {
		return err
	}
	change := resource.Change{Apply: func() error { return run.State().Remember(now) }}
	if now != before {
		change.Diff = []resource.Diff{{Field: "value", After: text}}
	} else if !run.Cause().Refreshed {
		return nil
	}
	return run.Change(change)
}

func (v *value) encode() (text string, m memo, err error) {
	if v.Value.IsNull() {
		return "null", memo{}, nil
	}
	encoded, err := ctyjson.Marshal(v.Value, v.Value.Type())
	if err != nil {
		return "", memo{}, fmt.Errorf("value: %w", err)
	}
	return string(encoded), memo{SHA256: fmt.Sprintf("%x", sha256.Sum256(encoded))}, nil
}
