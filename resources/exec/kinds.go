// Package exec has the kinds that run commands: one to change the host, and one
// to read it.
package exec

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine"
)

// Kinds returns exec and data "exec".
func Kinds() []*engine.Kind {
	return []*engine.Kind{
		{
			Name: "exec", Doc: execDoc, Outputs: lastRun{}, Slow: true, Timeout: time.Hour,
			New: func() engine.Resource { return &exec{} },
		},
		{
			Name: "exec", Doc: queryDoc, Outputs: answer{}, Data: true, Slow: true, Poll: time.Minute,
			New: func() engine.Resource { return &query{} },
		},
	}
}

//go:embed exec.md
var execDoc string

//go:embed data_exec.md
var queryDoc string
