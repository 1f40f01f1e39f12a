package exec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/secret"
)

// isDue reports whether the command must run on this check.
func (e *exec) isDue(ctx context.Context, run resource.Run, past memo) (bool, error) {
	cause := run.Cause()
	triggered := cause.Refreshed || cause.WatchFired
	switch {
	case e.RefreshOnly && !triggered, past.hasSucceeded(e.OncePer):
		return false, nil
	case !e.RefreshOnly && !e.isGuarded():
		return triggered || cause.Started, nil
	}
	return e.hostAllows(ctx, run)
}

func (e *exec) isGuarded() bool {
	return e.Creates != "" || !e.Unless.IsZero() || !e.OnlyIf.IsZero() || !e.OncePer.IsNull()
}

// hostAllows asks the guards that look at the host, the cheapest first. In a plan,
// their "no" holds only if nothing before them would change.
func (e *exec) hostAllows(ctx context.Context, run resource.Run) (bool, error) {
	if e.Creates != "" {
		if err := run.Neighbours().Await(resource.Path(e.Creates)); err != nil {
			return false, err
		}
		if there, err := exists(e.Creates); err != nil || there {
			return false, inArgument("creates", err)
		}
	}
	for _, guard := range []struct {
		argument    string
		command     resource.Command
		mustSucceed bool
	}{{"only_if", e.OnlyIf, true}, {"unless", e.Unless, false}} {
		if guard.command.IsZero() {
			continue
		}
		result, err := e.setting().check(ctx, run.Info().Dir, guard.command)
		if err != nil {
			return false, inArgument(guard.argument, failureOf(run, result, err, nil))
		}
		if (result.ExitCode == 0) != guard.mustSucceed {
			return false, run.Neighbours().AwaitAncestors()
		}
	}
	return true, nil
}

// confirm fails if a command that has just succeeded left undone what it is meant
// to bring about, so that every check from now on would run it again.
func (e *exec) confirm(ctx context.Context, run resource.Run) error {
	if e.RefreshOnly || !e.OncePer.IsNull() || e.Creates == "" && e.Unless.IsZero() {
		return nil
	}
	if again, err := e.hostAllows(ctx, run); err != nil || !again {
		return err
	}
	if e.Creates != "" {
		return fmt.Errorf("%w: the command succeeded, but creates is still missing: %s", resource.ErrNotConverging, e.shownCreates(run))
	}
	return fmt.Errorf("%w: the command succeeded, but unless still fails", resource.ErrNotConverging)
}

func (e *exec) shownCreates(run resource.Run) string {
	if run.Info().IsSensitive("creates") {
		return secret.Placeholder
	}
	return e.Creates
}

func exists(path string) (bool, error) {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return err == nil, err
}
