// Package engine converges graphs of resources: it defines what a resource is,
// decides when each one runs, and journals what is needed to finish or undo a
// change after a crash.
package engine

import (
	"context"
	"errors"
	"time"
)

// Resource is one managed thing. It is a pointer to a struct whose tagged
// fields are its arguments, and it is never modified once decoded.
type Resource interface {
	// CheckApply compares the world with the arguments, and passes whatever
	// must be done to [Run.Change]. It changes nothing by any other means.
	CheckApply(ctx context.Context, run *Run) error
}

// Watcher is a resource that can tell when to check again.
type Watcher interface {
	// Watch says what to watch, and returns. It is called before the first check.
	Watch(w *Watch)
}

// Validator is a resource with rules that span its arguments.
type Validator interface {
	// Validate looks at the arguments alone, never at the host. Each
	// [ArgumentError] in the result is reported at its argument.
	Validate() error
}

// Reverter is a resource whose changes can be undone. Its bulk arguments are
// not stored, so they may be missing when it reverts. It is not asked to if others
// hold all that it claimed, and must itself leave alone any part that they do.
type Reverter interface {
	// Revert passes to [Run.Change] whatever brings back [Run.Originals].
	Revert(ctx context.Context, run *Run) error
}

// Concealer is a [Reverter] that needs less of a secret than its text.
type Concealer interface {
	// Concealed returns the resource as the journal is to hold it, given the sensitive arguments.
	Concealed(sensitive []string) Resource
}

// Claimer is a resource that owns or needs things that others might own.
type Claimer interface {
	// Claims may be called while some arguments are unknown and so unset.
	// Claims with an empty name are ignored.
	Claims() Claims
}

// Kind describes a type of resource or of data source.
type Kind struct {
	Name string
	Doc  string
	// New returns a resource with no argument set and its helpers injected.
	New func() Resource
	// Outputs is the zero value of the tagged struct given to [Run.Output].
	Outputs any

	// Data makes the kind a data source, which only reads.
	Data bool
	// Slow says that even a check may take long, as a command does.
	Slow bool
	// Interprets says that a check runs code which the arguments hold, as Puppet does.
	Interprets bool
	// Precious exempts the kind from pruning: only on_remove reverts it.
	Precious bool
	// Reloads gives the kind's blocks reload_on. See [Run.ReloadSuffices].
	Reloads bool
	// Secret makes the outputs sensitive.
	Secret bool
	// Cluster makes "cluster" the default scope.
	Cluster bool

	// Timeout and Poll are the defaults of the lifecycle arguments.
	Timeout, Poll time.Duration

	// Upgrade, if set, rewrites what an earlier tend has stored of the kind.
	Upgrade func(*Upgrade) error

	// Release, if set, is called when an engine closes. It ends what the resources
	// share, such as a process, which a later engine may start again.
	Release func()
}

// ID returns the kind as an address spells it: "file" or "data.file".
func (k *Kind) ID() string {
	if k.Data {
		return "data." + k.Name
	}
	return k.Name
}

// ArgumentError blames one argument of a resource.
type ArgumentError struct {
	Argument string
	Problem  string
}

func (e *ArgumentError) Error() string { return e.Argument + ": " + e.Problem }

// ErrNotConverging is wrapped by the error of a [Change.Apply] that did its
// work and found that the check would still not pass. An agent fails the
// resource and backs off. A single run, which would not loop, warns.
var ErrNotConverging = errors.New("not converging")

// Untouched wraps the error of a [Change.Apply] that left everything as it
// was, so that the engine drops the originals it has just saved.
func Untouched(err error) error {
	if err == nil {
		return nil
	}
	return untouched{err}
}

type untouched struct{ error }

func (u untouched) Unwrap() error { return u.error }
