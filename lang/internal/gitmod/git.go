package gitmod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/internal/proc"
)

// timeout bounds one run of git.
const timeout = 5 * time.Minute

var errTimeout = fmt.Errorf("it did not finish within %s", timeout)

// settings override the user's configuration, which otherwise applies, with its
// proxies, keys and rewritten URLs.
var settings = []string{
	"core.hooksPath=/dev/null",
	"core.fsmonitor=false",
	"core.symlinks=true",
	"core.sparseCheckout=false",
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

// git runs a subcommand and returns its output.
func (r repository) git(ctx context.Context, subcommand string, arguments ...string) (string, error) {
	return run(ctx, subcommand, r.command(append([]string{subcommand}, arguments...)...))
}

func (r repository) command(arguments ...string) proc.Command {
	env := map[string]string{
		"GIT_DIR":             r.gitDir(),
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
	if r.login != nil {
		env["TEND_GIT_USER"], env["TEND_GIT_PASSWORD"] = r.login.user, r.login.password
		// The first empties the list of helpers, so that none stores the password.
		argv = append(argv, "-c", "credential.helper=", "-c", "credential."+r.login.server+".helper="+loginHelper)
	}
	return proc.Command{Argv: slices.Concat(argv, arguments), Dir: r.dir, Env: env}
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

// exitError is what git said when it failed.
type exitError string

func (e exitError) Error() string { return string(e) }

func run(ctx context.Context, subcommand string, command proc.Command) (string, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return "", errors.New("it is not in the cache, and fetching it needs the git program, which is not in PATH")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	result, err := proc.Run(ctx, command)
	if err == nil && result.ExitCode != 0 {
		err = complaint(result)
	}
	if err != nil {
		return "", fmt.Errorf("git %s failed: %w", subcommand, err)
	}
	return strings.TrimSpace(string(result.Stdout)), nil
}

// complaint is the first paragraph of git's errors. Stock advice follows it.
func complaint(result proc.Result) exitError {
	const maxLength = 2000
	text, _, _ := strings.Cut(strings.TrimSpace(strings.ReplaceAll(string(result.Stderr), "\r", "")), "\n\n")
	if text == "" {
		return exitError(fmt.Sprintf("exit status %d", result.ExitCode))
	}
	return exitError(text[:min(len(text), maxLength)])
}
