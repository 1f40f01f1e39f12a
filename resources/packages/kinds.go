// Package packages has the kind that installs and removes the host's packages.
//
// A resource turns its arguments into a [goal] for each name, and each goal that
// the database does not meet into a [step], with the help of the shared
// [catalog]. The steps of all resources that are ready together wait in the
// [queue] for one [transaction].
package packages

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
)

//go:embed package.md
var doc string

// Kinds returns the kind package.
func Kinds() []*resource.Kind {
	var shared detector
	return []*resource.Kind{{
		Name: "package", Doc: doc, Outputs: outputs{}, Timeout: time.Hour, Upgrade: upgrade,
		New: func() resource.Resource { return &packageSet{shared: &shared} },
	}}
}
