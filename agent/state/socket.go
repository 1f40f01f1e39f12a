package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/tend/tend/internal/wait"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/internal/unixsock"
)

// bbolt's lock shuts readers out, so whoever has a state serves copies of it, and
// answers questions, on a unix socket beside it.
// The directory's mode keeps other users away.
const (
	socketName    = "agent.sock"
	askRoute      = "/v1/ask"
	snapshotRoute = "/v1/snapshot"
	// answerTimeout covers a holder that is just starting or stopping.
	answerTimeout = 15 * time.Second
	// writeTimeout is how long an answer that nobody reads is kept.
	writeTimeout = time.Minute
)

// Serve answers [Program.Ask] and [Program.Snapshot] until the state is closed.
func (s *Owned) Serve(answer func(status.Question) status.Answer, snapshot func() (*journal.Snapshot, error)) error {
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+askRoute, func(w http.ResponseWriter, r *http.Request) {
		var q status.Question
		if err := json.NewDecoder(r.Body).Decode(&q); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else {
			_ = json.NewEncoder(w).Encode(answer(q)) // the client has gone, or will find it cut short
		}
	})
	routes.HandleFunc("GET "+snapshotRoute, func(w http.ResponseWriter, _ *http.Request) {
		if copied, err := snapshot(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = copied.Encode(w) // likewise
		}
	})
	listener, err := unixsock.Listen(string(s.dir), socketName)
	if err != nil {
		return err
	}
	s.server = &http.Server{Handler: routes, ReadHeaderTimeout: answerTimeout, WriteTimeout: writeTimeout}
	s.serving.Go(func() { _ = s.server.Serve(listener) }) // it ends only when closed
	return nil
}

// Ask puts a question to the process that has the state.
func (dir Program) Ask(ctx context.Context, q status.Question) (a status.Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("%s have passed", answerTimeout))
	defer cancel()
	encoded, _ := json.Marshal(q) // plain fields
	err = dir.request(ctx, http.MethodPost, askRoute, bytes.NewReader(encoded), func(body io.Reader) error { return json.NewDecoder(body).Decode(&a) })
	return a, err
}

// Snapshot returns a copy of the journal, from the disk or from whoever has it open.
func (dir Program) Snapshot(ctx context.Context) (*journal.Snapshot, error) {
	if err := dir.checkPrivate(); errors.Is(err, fs.ErrNotExist) {
		return &journal.Snapshot{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("the state directory cannot be used: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for {
		snapshot, err := journal.Read(string(dir))
		if !errors.Is(err, journal.ErrInUse) {
			return snapshot, err
		}
		if snapshot, err = dir.askForSnapshot(ctx); err == nil {
			return snapshot, nil
		}
		if wait.Sleep(ctx, 20*time.Millisecond) != nil {
			return nil, fmt.Errorf("another tend has the state in %s and gives no copy of it: %w", dir, err)
		}
	}
}

func (dir Program) askForSnapshot(ctx context.Context) (snapshot *journal.Snapshot, err error) {
	err = dir.request(ctx, http.MethodGet, snapshotRoute, nil, func(body io.Reader) (err error) {
		snapshot, err = journal.Decode(body)
		return err
	})
	return snapshot, err
}

func (dir Program) request(ctx context.Context, method, route string, body io.Reader, read func(io.Reader) error) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: dir.dial}}
	request, err := http.NewRequestWithContext(ctx, method, "http://agent"+route, body)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return fmt.Errorf("%s: %s", response.Status, reason)
	}
	return read(response.Body)
}

func (dir Program) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return unixsock.Dial(ctx, string(dir), socketName)
}
