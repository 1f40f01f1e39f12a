package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/tend/tend/agent/state"
	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/internal/secret"
)

// askHost puts a question to all that runs in a state directory. For a program that does not
// run, it reads the history itself.
func askHost(ctx context.Context, stateDir state.Dir, q status.Question) (all status.Answer) {
	dirs, err := stateDir.Programs()
	all.Fail(err)
	all.Running = q.Program == "" && stateDir.AgentRuns() // it may have no program
	for _, dir := range dirs {
		a, err := dir.Ask(ctx, q)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
			a = readHistory(dir, q)
		} else if err != nil {
			a.Fail(fmt.Errorf("the tend that has the state in %s does not answer: %w", dir, err))
		}
		all.Add(a)
	}
	return all
}

// Runs reports whether an agent or a program runs in a state directory, or may. What a
// server runs for the fleet does not count.
func Runs(ctx context.Context, stateDir state.Dir) bool {
	a := askHost(ctx, stateDir, status.Question{NoParts: true})
	return a.Running || a.Errors != nil
}

// readHistory knows a program only by the label in its directory's name.
func readHistory(dir state.Program, q status.Question) (a status.Answer) {
	if filepath.IsAbs(q.Program) {
		q.Program = filepath.Base(q.Program)
	}
	meant := q.Program == "" || dir.Label() == state.Label(q.Program)
	if !meant || q.History == nil || q.Find != nil && q.Find.Path != "" {
		return a
	}
	memory, _ := dir.Secrets() // the next run reports what is wrong with it
	memory.Share(secret.Process)
	a.AddHistory(q, func(f history.Filter) ([]history.Entry, error) {
		entries, err := dir.History().Read(f)
		for i := range entries {
			entries[i].Program = dir.Label()
			entries[i].Scrub(secret.Process)
		}
		return entries, err
	}, func(id, item string) ([]byte, error) {
		return dir.History().ContentWithout(secret.Process, id, item)
	})
	return a
}
