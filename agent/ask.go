package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/internal/private"
	"github.com/tend/tend/internal/secret"
)

const askRoute = "/v1/ask"

// Ask puts a question to all that runs in a state directory. For a program that does not
// run, it reads the history itself.
func Ask(ctx context.Context, stateDir string, q status.Question) (all status.Answer) {
	dirs, err := programDirs(stateDir)
	all.Fail(err)
	all.Running = q.Program == "" && agentRuns(stateDir) // it may have no program
	for _, dir := range dirs {
		a, err := dir.ask(ctx, q)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
			a = dir.recall(q)
		} else if err != nil {
			a.Fail(fmt.Errorf("the tend that has the state in %s does not answer: %w", dir, err))
		}
		all.Add(a)
	}
	return all
}

// Runs reports whether an agent or a program runs in a state directory, or may. What a
// server runs for the fleet does not count.
func Runs(ctx context.Context, stateDir string) bool {
	a := Ask(ctx, stateDir, status.Question{NoParts: true})
	return a.Running || a.Errors != nil
}

func programDirs(stateDir string) (dirs []programDir, err error) {
	if stateDir == "" {
		return nil, errNoStateDir
	}
	root := filepath.Join(stateDir, programsDir)
	var entries []os.DirEntry
	if err = private.Check(root); err == nil {
		entries, err = os.ReadDir(root)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("only its owner may use the state directory %s: run tend as that user", stateDir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the state directory cannot be used: %w", err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, programDir(filepath.Join(root, entry.Name())))
		}
	}
	return dirs, nil
}

func (dir programDir) ask(ctx context.Context, q status.Question) (a status.Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("%s have passed", patience))
	defer cancel()
	encoded, _ := json.Marshal(q) // plain fields
	err = dir.request(ctx, http.MethodPost, askRoute, bytes.NewReader(encoded), func(body io.Reader) error { return json.NewDecoder(body).Decode(&a) })
	return a, err
}

// recall knows a program only by the label in its directory's name.
func (dir programDir) recall(q status.Question) (a status.Answer) {
	id := filepath.Base(string(dir))
	label := id[:max(strings.LastIndexByte(id, '-'), 0)]
	if filepath.IsAbs(q.Program) {
		q.Program = filepath.Base(q.Program)
	}
	meant := q.Program == "" || label == fmt.Sprintf("%.40s", strings.Map(fileNameRune, q.Program))
	if !meant || q.History == nil || q.Find != nil && q.Find.Path != "" {
		return a
	}
	memory, _ := dir.memory() // the next run reports what is wrong with it
	memory.Share(secret.Process)
	a.AddHistory(q, func(f history.Filter) ([]history.Entry, error) {
		entries, err := dir.history().Read(f)
		for i := range entries {
			entries[i].Program = label
			entries[i].Scrub(secret.Process)
		}
		return entries, err
	}, func(id, item string) ([]byte, error) {
		return dir.history().ContentWithout(secret.Process, id, item)
	})
	return a
}

// answer serves [Ask].
func (s *session) answer(w http.ResponseWriter, r *http.Request) {
	var q status.Question
	err := json.NewDecoder(r.Body).Decode(&q)
	if err == nil && q.Rehold {
		err = s.rehold()
	}
	a := s.observer.Answer(q)
	a.Fail(err)
	if doubt := s.member.Doubt(); doubt != nil {
		a.Doubt = doubt.Error()
	}
	_ = json.NewEncoder(w).Encode(a) // the client has gone, or will find it cut short
}
