package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["serve"] = serveFiles }

// serveFiles is the script command "serve DIR LOG". It serves DIR on loopback at
// $URL, with ETags, and appends "PATH STATUS" to LOG before each answer.
func serveFiles(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 2, "serve DIR LOG")
	dir := ts.MkAbs(args[0])
	log, err := os.OpenFile(ts.MkAbs(args[1]), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := os.ReadFile(filepath.Join(dir, filepath.Base(r.URL.Path)))
		status, etag := http.StatusOK, fmt.Sprintf(`"%.4x"`, sha256.Sum256(body))
		if err != nil {
			status = http.StatusNotFound
		} else if r.Header.Get("If-None-Match") == etag {
			status = http.StatusNotModified
		}
		_, _ = fmt.Fprintln(log, r.URL.Path, status)
		w.Header().Set("ETag", etag)
		w.WriteHeader(status)
		_, _ = w.Write(body) // refused for a 304
	}))
	ts.Defer(func() {
		server.Close()
		_ = log.Close()
	})
	ts.Setenv("URL", server.URL)
}
