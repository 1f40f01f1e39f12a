package admin

import (
	"fmt"

	"github.com/tend/tend/engine"
)

// RefuseFight fails if another resource would undo any edit of a file.
func RefuseFight(run *engine.Run, paths ...string) error {
	for _, path := range paths {
		if !run.Managed(engine.Path(path)) {
			continue
		}
		for _, other := range run.Others() {
			if whole, ok := other.(dictator); ok && whole.Dictates(path) {
				return fmt.Errorf("another resource manages all of %s, and would undo this change", path)
			}
		}
	}
	return nil
}

// A dictator is a resource that may decide a file's whole content.
type dictator interface{ Dictates(path string) bool }
