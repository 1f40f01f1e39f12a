package file

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/resources/internal/conformance"
)

// inDirectory makes the case of a program that works in "host", beside it.
func inDirectory(t *testing.T, program, before, drift string, converged map[string]string) conformance.Case {
	conformance.Need(t, "mkdir mv rm ln chmod")
	dir := conformance.Program(t, program)
	conformance.Shell(t, dir, "umask 022; mkdir host; "+before)
	return conformance.Case{
		Options:   agent.Options{Path: dir, Kinds: Kinds()},
		Look:      func() map[string]string { return conformance.Tree(filepath.Join(dir, "host")) },
		Drift:     func() { conformance.Shell(t, dir, drift) },
		Converged: converged,
	}
}

func TestLineConforms(t *testing.T) {
	conformance.Check(t, "line", inDirectory(t, `
		resource "line" "port" {
		  path  = "host/conf"
		  match = "^port"
		  line  = "port 2"
		}
		resource "line" "gone" {
		  path  = "host/conf"
		  line  = "debug"
		  state = "absent"
		}
		resource "line" "block" {
		  path   = "host/made/new"
		  block  = "text"
		  create = true
		}`,
		`printf 'port 1\ndebug\nend' > host/conf`,
		`printf 'debug\nport 3\nend' > next; mv next host/conf; rm host/made/new`,
		map[string]string{"conf": "644 port 2\nend", "made": "755 ", "made/new": "644 # BEGIN tend\ntext\n# END tend\n"}))
}

func TestCronConforms(t *testing.T) {
	conformance.Check(t, "cron", inDirectory(t, `
		resource "cron" "job" {
		  name      = "job"
		  directory = "host"
		  schedule  = "@daily"
		  command   = "true"
		}
		resource "cron" "gone" {
		  name      = "gone"
		  directory = "host"
		  state     = "absent"
		}`,
		"echo old > host/gone", "chmod 666 host/job", map[string]string{"job": "644 #.*\n@daily root true\n"}))
}

func TestDownloadConforms(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("test")) }))
	defer server.Close()
	conformance.Check(t, "download", inDirectory(t, `
		resource "download" "checked" {
		  url      = "`+server.URL+`"
		  path     = "host/old"
		  checksum = "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
		  mode     = "0750"
		}
		resource "download" "unchecked" {
		  url  = "`+server.URL+`"
		  path = "host/made/new"
		}`,
		"printf original > host/old", "rm host/old; printf drifted > host/made/new",
		map[string]string{"old": "750 test", "made": "755 ", "made/new": "644 test"}))
}

func TestArchiveConforms(t *testing.T) {
	conformance.Need(t, "tar gzip")
	conformance.Check(t, "archive", inDirectory(t, `
		resource "archive" "it" {
		  source = "a.tgz"
		  path   = "host"
		}`,
		"mkdir -p tree/sub; printf a > tree/sub/a; printf new > tree/old; ln -s sub/a tree/link; ln tree/sub/a tree/hard; tar czf a.tgz -C tree .; printf original > host/old",
		"rm host/sub/a; printf NEW > host/old",
		map[string]string{"sub": "755 ", "sub/a": "644 a", "hard": "644 a", "old": "644 new", "link": "-> sub/a"}))
}
