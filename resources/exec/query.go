package exec

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tend/tend/engine/resource"
)

// query is data "exec".
type query struct {
	Command      resource.Command  `tend:"command,required" doc:"What to run: a string for /bin/sh -c, or a list of the program and its arguments."`
	Cwd          string            `tend:"cwd,path,probed" doc:"Where the commands start. The default is the module's directory, or / if user cannot enter that."`
	Env          map[string]string `tend:"env" doc:"Variables for the commands, on top of tend's own environment."`
	User         string            `tend:"user" doc:"Who runs the commands, by name or id."`
	Stdin        string            `tend:"stdin" doc:"The input of command."`
	ExitCodes    []int             `tend:"exit_codes" doc:"The exit statuses that mean success. The default is [0]."`
	Timeout      time.Duration     `tend:"timeout" default:"1m" doc:"How long to wait for the command, or with watch for its first line. 0s means for ever."`
	Poll         *time.Duration    `tend:"poll" doc:"The pause between two reads in an agent, where 0s means never again. The default is the lifecycle's poll, or 1m."`
	WatchPaths   []string          `tend:"watch_paths,path,probed" doc:"Files, or directories with all below them, whose changes make an agent read again."`
	WatchCommand resource.Command  `tend:"watch_command" doc:"A command that an agent keeps running. Each line that it prints causes another read."`
	Stream       bool              `tend:"watch" doc:"Keep the command running, and take the latest line that it printed for stdout."`
}

type queryOutputs struct {
	Stdout   string `tend:"stdout" doc:"All of the standard output, or with watch its latest line without the line end."`
	Stderr   string `tend:"stderr" doc:"All of the standard error. It is empty with watch."`
	ExitCode int    `tend:"exit_code" doc:"The exit status. It is 0 with watch."`
}

var errTooMuchOutput = errors.New("the command printed more than the limit of 1 MiB")

func (q *query) setting() setting { return setting{cwd: q.Cwd, env: q.Env, user: q.User} }

func (q *query) Validate() error {
	const useless = "it has no use with watch = true, where the command keeps running"
	p := q.setting().validate(q.ExitCodes)
	p.If(q.Stream && q.ExitCodes != nil, "exit_codes", useless)
	p.If(q.Stream && q.Poll != nil, "poll", useless)
	p.If(q.Stream && q.WatchPaths != nil, "watch_paths", useless)
	p.If(q.Stream && !q.WatchCommand.IsZero(), "watch_command", useless)
	return p.Err()
}

func (q *query) Claims() resource.Claims { return q.setting().claims() }

func (q *query) Watch(w resource.Watch) {
	if q.Stream {
		q.watchStream(w)
		return
	}
	if q.Poll != nil {
		w.Every(*q.Poll)
	}
	q.setting().watch(w, q.WatchPaths, q.WatchCommand)
}

func (q *query) CheckApply(ctx context.Context, run resource.Run) error {
	if q.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, q.Timeout, fmt.Errorf("timed out after %s", q.Timeout))
		defer cancel()
	}
	if q.Stream {
		return q.readStream(ctx, run)
	}
	result, err := q.setting().run(ctx, run.Info().Dir, q.Command, q.Stdin)
	read := queryOutputs{Stdout: string(result.Stdout), Stderr: string(result.Stderr), ExitCode: result.ExitCode}
	result.Stdout = nil // it is the value, which may be a secret, so no error quotes it
	if err := failureOf(run, result, err, q.ExitCodes); err != nil {
		return err
	}
	if result.Truncated {
		return errTooMuchOutput
	}
	run.Output(read)
	return nil
}
