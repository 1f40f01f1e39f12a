package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/engine/internal/sched"
	"github.com/tend/tend/internal/proc"
)

const (
	defaultHookTimeout = 10 * time.Minute
	firstReadyInterval = 10 * time.Millisecond
	lastReadyInterval  = time.Second
)

// Require runs a command in the module's directory and fails unless it exits
// with 0. The error calls the command by the name of its argument.
func (r *Run) Require(ctx context.Context, argument string, command Command) error {
	r.Slow()
	result, err := proc.Run(ctx, proc.Command{Argv: command.Args(), Dir: r.Dir()})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit status %d", result.ExitCode)
	}
	if err != nil {
		return fmt.Errorf("%s: %w%s", argument, err, r.Quote(result.Stdout, result.Stderr))
	}
	return nil
}

func (r *Run) hook(argument string, command Command) error {
	r.Slow()
	return r.within(cmp.Or(r.vertex.Lifecycle.Timeout, defaultHookTimeout), func(ctx context.Context) error {
		return r.Require(ctx, argument, command)
	})
}

// becomeReady finishes a change: this run's, or one that an earlier run or
// process left unfinished.
func (r *Run) becomeReady() error {
	if !r.note.Unready {
		return nil
	}
	if !r.permitted {
		if err := r.permitChange(true); err != nil {
			return err
		}
	}
	r.touched = true
	lifecycle := r.vertex.Lifecycle
	if !lifecycle.ReadyWhen.IsZero() {
		r.Slow()
		if err := r.within(lifecycle.ReadyTimeout, r.pollUntilReady); err != nil {
			return err
		}
	}
	if !lifecycle.AfterReady.IsZero() {
		if err := r.hook("after_ready", lifecycle.AfterReady); err != nil {
			return err
		}
	}
	r.ready = true
	return nil
}

func (r *Run) pollUntilReady(ctx context.Context) error {
	var last error
	for interval := firstReadyInterval; ctx.Err() == nil; interval = min(2*interval, lastReadyInterval) {
		err := r.Require(ctx, "ready_when", r.vertex.Lifecycle.ReadyWhen)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		if r.isReplaced() {
			return fmt.Errorf("not ready, and another revision has come: %w", last)
		}
		r.withoutWorker(sched.Slow, func() {
			select {
			case <-ctx.Done():
			case <-time.After(interval):
			}
		})
	}
	return fmt.Errorf("not ready (%w): %w", context.Cause(ctx), cmp.Or(last, errors.New("ready_when never ran")))
}

// verify is the job of a gate.
func (r *Run) verify() error {
	if r.dry {
		return nil
	}
	return r.hook("verify", r.vertex.Lifecycle.Verify)
}

// undo takes back a change that the gate rejected. It always fails, with the
// gate's error, and leaves changed set only if the previous state is back.
func (r *Run) undo() error {
	if r.reverting {
		return fmt.Errorf("%w\nit has been reverted and stays so, and nothing is refreshed until verify passes", r.failure)
	}
	err := r.revertChanges()
	if err == nil {
		err = r.restoreMemo()
	}
	if r.changed = err == nil && len(r.warnings) == 0; !r.changed {
		problem := strings.Join(slices.DeleteFunc(append(r.warnings, errorText(err)), func(s string) bool { return s == "" }), "; ")
		r.warnings = nil
		return fmt.Errorf("%w\nthe previous state could not be restored: %s", r.failure, problem)
	}
	return fmt.Errorf("%w\nthe previous state was restored", r.failure)
}

func (r *Run) revertChanges() error {
	reverter, ok := r.vertex.Resource.(Reverter)
	if !ok {
		return nil
	}
	return r.within(r.vertex.Lifecycle.Timeout, func(ctx context.Context) error { return reverter.Revert(ctx, r) })
}
