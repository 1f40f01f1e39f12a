package resource

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ArgumentError blames one argument of a resource.
type ArgumentError struct {
	Argument string
	Problem  string
}

func (e *ArgumentError) Error() string { return e.Argument + ": " + e.Problem }

// Invalid returns an [ArgumentError].
func Invalid(argument, format string, args ...any) error {
	return &ArgumentError{Argument: argument, Problem: fmt.Sprintf(format, args...)}
}

// Blame makes an error, if there is one, that of an argument.
func Blame(argument string, err error) error {
	if err == nil {
		return nil
	}
	return Invalid(argument, "%v", err)
}

// Problems collects what a [Validator] finds wrong.
type Problems []error

// If blames the argument if the condition holds.
func (p *Problems) If(wrong bool, argument, format string, args ...any) {
	if wrong {
		*p = append(*p, Invalid(argument, format, args...))
	}
}

// Add blames the argument for an error, unless that is nil.
func (p *Problems) Add(argument string, err error) { p.If(err != nil, argument, "%v", err) }

// OneOf blames the argument for each value that is not among the choices.
func (p *Problems) OneOf(argument string, values, choices []string) {
	for _, value := range values {
		p.If(!slices.Contains(choices, value), argument, "%q is not one of %s", value, strings.Join(choices, ", "))
	}
}

// Err returns all of the problems, or nil.
func (p Problems) Err() error { return errors.Join(p...) }
