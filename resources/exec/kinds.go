// Package exec has the kinds that run commands: one to change the host, and one
// to read it.
package exec

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
)

// Kinds returns exec and data "exec".
func Kinds() []*resource.Kind {
	return []*resource.Kind{
		{
			Name: "exec", Doc: execDoc, Outputs: execOutputs{}, Slow: true, Runs: resource.UserCommands, Timeout: time.Hour,
			New: func() resource.Resource { return &exec{} },
		},
		{
			Name: "exec", Doc: queryDoc, Outputs: queryOutputs{}, Data: true, Slow: true, Runs: resource.UserCommands, Poll: time.Minute,
			New: func() resource.Resource { return &query{} },
		},
	}
}

//go:embed exec.md
var execDoc string

//go:embed data_exec.md
var queryDoc string
