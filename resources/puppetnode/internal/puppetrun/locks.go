package puppetrun

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tend/tend/internal/private"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/internal/puppetcmd"
)

// lockPoll is a poll, since a lock also ends with its process, which changes no file.
const lockPoll = 100 * time.Millisecond

// locks are the files by which Puppet says that it is running, or must not.
type locks struct{ running, disabled string }

func findLocks(ctx context.Context, program string) (locks, error) {
	const running, disabled = "agent_catalog_run_lockfile", "agent_disabled_lockfile"
	argv := []string{program, "config", "print", "--section=agent", "--color=false", running, disabled}
	result, err := proc.Run(ctx, puppetcmd.Command(argv...))
	if err != nil {
		return locks{}, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(result.Stdout)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " = ")
		settings[name] = value
	}
	l := locks{settings[running], settings[disabled]}
	if result.ExitCode != 0 || l.running == "" || l.disabled == "" {
		return l, fmt.Errorf("cannot read Puppet's configuration: %s", strings.TrimSpace(string(result.Stdout)+string(result.Stderr)))
	}
	return l, nil
}

// whileFree calls run unless Puppet is disabled or busy. Meanwhile it holds a lock of
// tend's own, which has no gap while Puppet starts, and cannot go stale.
func (l locks) whileFree(run func() Outcome) Outcome {
	if outcome, disabled := l.isDisabled(); disabled {
		return outcome
	}
	dir := filepath.Dir(l.running)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return failure(err)
	}
	own := private.Lock(filepath.Join(dir, "tend_run.lock"))
	locked, err := own.TryLock()
	if err != nil {
		return failure(fmt.Errorf("locking %s: %w", own.Path(), err))
	}
	if !locked {
		return Outcome{Status: Hung, Message: "Puppet is already running for tend"}
	}
	defer func() { _ = own.Close() }() // nothing was written
	if pid := l.dropIfStale(); pid != 0 {
		return Outcome{Status: Hung, Message: fmt.Sprintf("Puppet is already running as process %d", pid)}
	}
	return run()
}

func (l locks) isDisabled() (Outcome, bool) {
	text, err := os.ReadFile(l.disabled)
	if errors.Is(err, fs.ErrNotExist) {
		return Outcome{}, false
	} else if err != nil {
		return failure(err), true
	}
	var lock struct {
		Message string `json:"disabled_message"`
	}
	_ = json.Unmarshal(text, &lock) // any file there disables Puppet
	return Outcome{Status: Disabled, Message: cmp.Or(lock.Message, "reason not specified")}, true
}

// dropIfStale returns the Puppet that holds the run lock. If there is none, it
// removes the lock, as Puppet would.
func (l locks) dropIfStale() (holder int) {
	text, err := os.ReadFile(l.running)
	if err != nil {
		return 0
	}
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && isPuppet(pid) {
		return pid
	}
	_ = os.Remove(l.running) // if it stays, the run finds it taken
	return 0
}

// isPuppet tells a live Puppet from a zombie, and from a stranger that got its id.
func isPuppet(pid int) bool {
	comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	name := strings.TrimSpace(string(comm))
	return (name == "puppet" || strings.HasPrefix(name, "puppet-") || strings.Contains(name, "ruby")) &&
		strings.Contains(string(arguments), "puppet")
}

const shell = "/bin/sh"

// lockTaken is the status of a command from holding that another Puppet forestalled.
const lockTaken = 75

// holding makes `puppet apply` take the run lock as the agent does, so that an
// agent on a timer keeps out of its way.
func (l locks) holding(argv []string) []string {
	script := fmt.Sprintf(`set -C; printf %%s $$ >"$0" || exit %d; exec "$@"`, lockTaken)
	return append([]string{shell, "-c", script, l.running}, argv...)
}
