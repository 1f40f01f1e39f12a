// Package pippet has the kind that makes any Puppet resource a vertex of the graph.
package pippet

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/pippet/internal/receiver"
)

// Kinds returns pippet.
func Kinds() []*resource.Kind { return kindsOf("puppet") }

func kindsOf(program string) []*resource.Kind {
	pool := receiver.NewPool(program)
	return []*resource.Kind{{
		Name: "pippet", Doc: doc, Timeout: 30 * time.Minute, Poll: 5 * time.Minute, Runs: resource.UserCode,
		New:     func() resource.Resource { return &pippet{pool: pool} },
		Release: pool.Close,
	}}
}

//go:embed pippet.md
var doc string
