// Package git runs the git program so that it never prompts, runs no hook and shows
// no password.
package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tend/tend/internal/proc"
)

// settings override the user's configuration, which otherwise applies, with its
// proxies, keys and rewritten URLs.
var settings = []string{
	"core.hooksPath=/dev/null",
	"core.fsmonitor=false",
	"core.quotePath=true",
	"submodule.recurse=false",
	"gc.auto=0",
	"maintenance.auto=false",
	"http.lowSpeedLimit=1",
	"http.lowSpeedTime=60",
}

// hookVariables are what git sets for a hook. If tend runs in one, they would
// turn its commands on the user's own repository.
var hookVariables = []string{
	"GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_PREFIX",
}

// loginHelper hands git the credentials from its environment. In a URL they would
// be seen in its errors, and by every user in the list of processes.
const loginHelper = `!f() { printf 'username=%s\npassword=%s\n' "$TEND_GIT_USER" "$TEND_GIT_PASSWORD"; }; f`

// ErrMissing is the error of a host without git.
var ErrMissing = errors.New("it needs the git program, which is not in PATH")

// Client runs git on one repository.
type Client struct {
	Remote
	GitDir string
	// Dir is where git starts, and User who it runs as, if not tend's own.
	Dir, User string
	// Options come before the subcommand.
	Options []string
}

func (c Client) command(arguments ...string) proc.Command {
	env := map[string]string{
		"GIT_DIR":             c.GitDir,
		"GIT_OPTIONAL_LOCKS":  "0",
		"GIT_ALLOW_PROTOCOL":  strings.Join(protocols, ":"),
		"GIT_DEFAULT_HASH":    "sha1",
		"GIT_TERMINAL_PROMPT": "0",
		"GIT_ASKPASS":         "",
		"SSH_ASKPASS_REQUIRE": "never",
		"GCM_INTERACTIVE":     "never",
	}
	argv := append(withoutHookVariables(), "git")
	for _, setting := range settings {
		argv = append(argv, "-c", setting)
	}
	if c.login != nil {
		env["TEND_GIT_USER"], env["TEND_GIT_PASSWORD"] = c.login.user, c.login.password
		// The first empties the list of helpers, so that none stores the password.
		argv = append(argv, "-c", "credential.helper=", "-c", "credential."+c.login.server+".helper="+loginHelper)
	}
	return proc.Command{Argv: slices.Concat(argv, c.Options, arguments), Dir: c.Dir, User: c.User, Env: env}
}

// withoutHookVariables returns the words, if any, that unset them for a command.
func withoutHookVariables() []string {
	var options []string
	for _, name := range hookVariables {
		if _, set := os.LookupEnv(name); set {
			options = append(options, "-u", name)
		}
	}
	if options == nil {
		return nil
	}
	return append([]string{"env"}, options...)
}

// ExitError is what git said when it failed.
type ExitError string

func (e ExitError) Error() string { return string(e) }

// Run runs a subcommand and returns its output, less the final line end.
func (c Client) Run(ctx context.Context, subcommand string, arguments ...string) (string, error) {
	output, err := c.Pipe(ctx, "", subcommand, arguments...)
	return strings.TrimSuffix(output, "\n"), err
}

// Pipe gives a subcommand its input, and returns as much of its output as [proc.Run] keeps.
func (c Client) Pipe(ctx context.Context, input, subcommand string, arguments ...string) (string, error) {
	_, err := exec.LookPath("git")
	if err != nil {
		return "", ErrMissing
	}
	command := c.command(append([]string{subcommand}, arguments...)...)
	command.Stdin = input
	result, err := proc.Run(ctx, command)
	if err == nil && result.ExitCode != 0 {
		err = complaint(result)
	}
	if err != nil {
		return "", fmt.Errorf("git %s failed: %w", subcommand, err)
	}
	return string(result.Stdout), nil
}

// Filter runs a subcommand whose input and output are any number of lines.
func (c Client) Filter(ctx context.Context, input []string, arguments ...string) (output []string, err error) {
	command := c.command(arguments...)
	command.Finishes = true // a git that is killed leaves its index locked for good
	if len(input) > 0 {
		command.Stdin = strings.Join(input, "\n") + "\n"
	}
	err = proc.Lines(ctx, command, func(line string) { output = append(output, line) })
	return output, err
}

// complaint is the first paragraph of git's errors. Stock advice follows it.
func complaint(result proc.Result) ExitError {
	const maxLength = 2000
	text, _, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(string(result.Stderr), "\r", "")), "\n\n")
	if text == "" {
		return ExitError(fmt.Sprintf("exit status %d", result.ExitCode))
	}
	return ExitError(text[:min(len(text), maxLength)])
}
