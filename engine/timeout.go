package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tend/tend/internal/proc"
)

// deadline is a timeout that can be paused.
type deadline struct {
	ctx   context.Context
	timer *time.Timer
	due   time.Time
}

// within runs work with a context that ends after the limit, if there is one.
func (r *run) within(limit time.Duration, work func(context.Context) error) error {
	if limit == 0 {
		return work(r.context())
	}
	ctx, cancel := context.WithCancelCause(proc.WithDue(r.context(), time.Now().Add(limit)))
	defer cancel(nil)
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("timed out after %s", limit)) })
	defer timer.Stop()

	outer := r.timeout
	r.timeout = &deadline{ctx: ctx, timer: timer, due: time.Now().Add(limit)}
	defer func() { r.timeout = outer }()
	err := work(ctx)
	if cause := context.Cause(ctx); errors.Is(err, context.Canceled) && cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err) // "context canceled" alone explains nothing
	}
	return err
}

// context returns the context of the innermost timeout.
func (r *run) context() context.Context {
	if r.timeout != nil {
		return r.timeout.ctx
	}
	return r.ctx
}

func (r *run) pauseTimeout() (resume func()) {
	d := r.timeout
	if d == nil || !d.timer.Stop() {
		return func() {}
	}
	left := time.Until(d.due)
	return func() {
		d.due = time.Now().Add(left)
		d.timer.Reset(left)
	}
}
