package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/proc"
)

// setting is what all the commands of one block share.
type setting struct {
	cwd, user string
	env       map[string]string
}

func (s setting) validate(exitCodes []int) (p resource.Problems) {
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		badName := name == "" || strings.ContainsAny(name, "=\x00")
		p.If(badName, "env", "%q cannot name a variable: a name is not empty and holds no = or NUL", name)
		p.If(!badName && strings.ContainsRune(s.env[name], 0), "env", "the value of %s holds a NUL character", name)
	}
	p.If(exitCodes != nil && len(exitCodes) == 0, "exit_codes", "it is empty, so the command could never succeed")
	if i := slices.IndexFunc(exitCodes, func(code int) bool { return code < 0 || code > 255 }); i >= 0 {
		p.If(true, "exit_codes", "%d is not an exit status: those run from 0 to 255", exitCodes[i])
	}
	return p
}

func (s setting) claims() resource.Claims {
	return resource.Claims{Needs: []resource.Thing{resource.Path(s.cwd), resource.User(s.user)}}
}

func (s setting) watch(w resource.Watch, paths []string, command resource.Command) {
	for _, path := range paths {
		w.Tree(path)
	}
	if command.IsZero() {
		return
	}
	w.Go(func(ctx context.Context, changed func()) error {
		return inArgument("watch_command", proc.Lines(ctx, s.process(ctx, w.Dir(), command, ""), func(string) { changed() }))
	})
}

func (s setting) run(ctx context.Context, moduleDir string, command resource.Command, stdin string) (proc.Result, error) {
	return proc.Run(ctx, s.process(ctx, moduleDir, command, stdin))
}

func (s setting) check(ctx context.Context, moduleDir string, command resource.Command) (proc.Result, error) {
	guard := s.process(ctx, moduleDir, command, "")
	guard.Check = true
	return proc.Run(ctx, guard)
}

func (s setting) process(ctx context.Context, moduleDir string, command resource.Command, stdin string) proc.Command {
	dir := cmp.Or(s.cwd, moduleDir)
	if s.cwd == "" && s.user != "" && isClosedTo(ctx, s.user, dir) {
		dir = "/"
	}
	return proc.Command{Argv: command.Args(), Dir: dir, Env: s.env, User: s.user, Stdin: stdin}
}

// isClosedTo has the user try to enter dir, since only the kernel knows all of
// the groups, ACLs and security modules that have a say.
func isClosedTo(ctx context.Context, user, dir string) bool {
	_, err := proc.Run(ctx, proc.Command{Argv: []string{"/bin/sh", "-c", ":"}, Dir: dir, User: user})
	return errors.Is(err, syscall.EACCES)
}

// neverStarted tells the errors of a start from a timeout or a signal.
func neverStarted(err error) bool {
	_, refused := errors.AsType[syscall.Errno](err)
	return refused || errors.Is(err, proc.ErrNoAccount)
}

// failureOf returns the failure of a command, if any, with the end of its output.
func failureOf(run resource.Run, result proc.Result, err error, exitCodes []int) error {
	if exitCodes == nil {
		exitCodes = []int{0}
	}
	if err == nil && !slices.Contains(exitCodes, result.ExitCode) {
		err = fmt.Errorf("exit status %d", result.ExitCode)
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w%s", err, run.Commands().Quote(result.Stdout, result.Stderr))
}

// inArgument says which argument an error, if there is one, came from.
func inArgument(argument string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", argument, err)
}
