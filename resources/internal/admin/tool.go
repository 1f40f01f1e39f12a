// Package admin has what the kinds share that administer a host through its own
// tools and read its databases.
package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
)

// Failure is a tool that exited with an error. Its text leaves the output out,
// which only [Explain] may show.
type Failure struct {
	Tool string
	proc.Result
}

func (f *Failure) Error() string { return fmt.Sprintf("%s exited with status %d", f.Tool, f.ExitCode) }

// Run runs a tool that must succeed, and returns its output, which is in English.
// It is found even where PATH lacks the sbin directories, as under cron.
func Run(ctx context.Context, command proc.Command) (string, error) {
	env := map[string]string{
		"LC_ALL": "C.UTF-8", "LANGUAGE": "",
		"PATH": strings.TrimPrefix(os.Getenv("PATH")+":/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin", ":"),
	}
	maps.Copy(env, command.Env)
	command.Env, command.Dir = env, "/"
	result, err := proc.Run(ctx, command)
	if err == nil && result.ExitCode != 0 {
		err = &Failure{command.Argv[0], result}
	}
	return string(result.Stdout), err
}

// Output is [Run] for a tool that needs only its arguments.
func Output(ctx context.Context, argv ...string) (string, error) {
	return Run(ctx, proc.Command{Argv: argv})
}

// Said reports whether the error is of a tool that printed one of the phrases.
func Said(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(string(failure.Stderr), phrase) })
}

// Explain adds to an error what the tool behind it printed, if there is one.
func Explain(run resource.Run, err error) error {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return fmt.Errorf("%w%s", err, run.Commands().Quote(failure.Stdout, failure.Stderr))
	}
	return err
}

// NeedRoot returns the error of a change that only root can make, unless this is root.
func NeedRoot(what string) error {
	if os.Geteuid() == 0 {
		return nil
	}
	return resource.Untouched(fmt.Errorf("only root can change %s", what))
}
