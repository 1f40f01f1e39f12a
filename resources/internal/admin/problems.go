package admin

import (
	"errors"
	"fmt"

	"github.com/tend/tend/engine/resource"
)

// Problems collects what is wrong with a resource's arguments.
type Problems []error

// If blames the argument if the condition holds.
func (p *Problems) If(wrong bool, argument, format string, args ...any) {
	if wrong {
		*p = append(*p, &resource.ArgumentError{Argument: argument, Problem: fmt.Sprintf(format, args...)})
	}
}

// Err returns all of the problems, or nil.
func (p Problems) Err() error { return errors.Join(p...) }
