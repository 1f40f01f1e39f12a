package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
)

// stream holds the latest news from a command that keeps running.
type stream struct {
	heard chan struct{} // closed by the first news

	mu     sync.Mutex
	latest *news
}

// news is a line, or why there is none.
type news struct {
	line    string
	failure error
}

var errNoLine = errors.New("it ended without printing a line")

func (q *query) watchStream(w resource.Watch) {
	s := &stream{heard: make(chan struct{})}
	w.Keep(s)
	w.Every(0)
	w.Go(func(ctx context.Context, changed func()) error {
		return q.follow(ctx, w.Dir(), func(n news) {
			s.set(n)
			changed()
		})
	})
}

// follow runs the command to its end. A failure is news only if no line came
// before it, since a line stays good.
func (q *query) follow(ctx context.Context, moduleDir string, tell func(news)) error {
	silent := true
	err := proc.Lines(ctx, q.setting().process(ctx, moduleDir, q.Command, q.Stdin), func(line string) {
		if silent = false; len(line) >= proc.OutputLimit {
			tell(news{failure: errTooMuchOutput})
		} else {
			tell(news{line: line})
		}
	})
	if silent && ctx.Err() == nil {
		tell(news{failure: cmp.Or(err, errNoLine)})
		return nil
	}
	return err
}

func (q *query) readStream(ctx context.Context, run resource.Run) error {
	var latest *news
	if s, watched := run.State().Kept().(*stream); watched {
		latest = s.await(ctx)
	} else {
		latest = q.firstNews(ctx, run.Info().Dir)
	}
	if latest == nil {
		return fmt.Errorf("the command printed no line: %w", context.Cause(ctx))
	}
	if latest.failure != nil {
		// The failure holds what the command printed, so it is quoted like that.
		return fmt.Errorf("the command gave no value%s", run.Commands().Quote(nil, []byte(latest.failure.Error())))
	}
	run.Output(answer{Stdout: latest.line})
	return nil
}

// firstNews runs the command only until there is some, and is nil if ctx ends first.
func (q *query) firstNews(ctx context.Context, moduleDir string) (first *news) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = q.follow(ctx, moduleDir, func(n news) { // how it ends after that does not matter
		first = cmp.Or(first, &n)
		cancel()
	})
	return first
}

func (s *stream) set(n news) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		close(s.heard)
	}
	s.latest = &n
}

// await returns the latest news, and nil if ctx ends before there is any.
func (s *stream) await(ctx context.Context) *news {
	select {
	case <-s.heard:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}
