package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/internal/wait"
)

// stream holds the latest update from a command that keeps running.
type stream struct {
	started chan struct{} // closed by the first
	latest  atomic.Pointer[update]
}

// update is a line, or why there is none.
type update struct {
	line    string
	failure error
}

var errNoLine = errors.New("it ended without printing a line")

func (q *query) watchStream(w resource.Watch) {
	s := &stream{started: make(chan struct{})}
	w.Keep(s)
	w.Every(0)
	w.Go(func(ctx context.Context, changed func()) error {
		return q.follow(ctx, w.Dir(), func(u update) {
			if s.latest.Swap(&u) == nil {
				close(s.started)
			}
			changed()
		})
	})
}

// follow runs the command to its end. A failure is reported only if no line came
// before it, since a line stays good.
func (q *query) follow(ctx context.Context, moduleDir string, report func(update)) error {
	silent := true
	err := proc.Lines(ctx, q.setting().process(ctx, moduleDir, q.Command, q.Stdin), func(line string) {
		silent = false
		if len(line) >= proc.OutputLimit {
			report(update{failure: errTooMuchOutput})
		} else {
			report(update{line: line})
		}
	})
	if silent && ctx.Err() == nil {
		report(update{failure: cmp.Or(err, errNoLine)})
		return nil
	}
	return err
}

func (q *query) readStream(ctx context.Context, run resource.Run) error {
	var latest *update
	if s, watched := resource.Kept[stream](run); watched {
		_ = wait.For(ctx, s.started) // with no update, the cause is told below
		latest = s.latest.Load()
	} else {
		latest = q.firstUpdate(ctx, run.Info().Dir)
	}
	if latest == nil {
		return fmt.Errorf("the command printed no line: %w", context.Cause(ctx))
	}
	if latest.failure != nil {
		// The failure holds what the command printed, so it is quoted like that.
		return fmt.Errorf("the command gave no value%s", run.Commands().Quote(nil, []byte(latest.failure.Error())))
	}
	run.Output(queryOutputs{Stdout: latest.line})
	return nil
}

// firstUpdate runs the command only until there is one, and is nil if ctx ends first.
func (q *query) firstUpdate(ctx context.Context, moduleDir string) (first *update) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = q.follow(ctx, moduleDir, func(u update) { // how it ends after that does not matter
		first = cmp.Or(first, &u)
		cancel()
	})
	return first
}
