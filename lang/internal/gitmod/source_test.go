package gitmod

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestParseSource(t *testing.T) {
	for text, want := range map[string]string{ // the remote, the directory and the ref
		"git::https://host.invalid/r.git":                      "https://host.invalid/r.git . ",
		"git::https://u:hunter2@host.invalid/r.git//a/b?ref=x": "https://host.invalid/r.git a/b x",
		"git::https://hunter2@host.invalid/r?depth=1&ref=a@1":  "https://host.invalid/r . a@1",
		"git::ssh://git:hunter2@host.invalid:22/r//a/":         "ssh://git@host.invalid:22/r a ",
		"git::git@host.invalid:org/r.git//a?ref=b%2Fc":         "git@host.invalid:org/r.git a b/c",
		"git::file:///srv/r//a":                                "file:///srv/r a ",
		"git::../r//a/../b":                                    "/r b ",
	} {
		s, err := parseSource(text, "/base")
		if got := s.Address + " " + s.dir + " " + s.ref; err != nil || got != want || strings.Contains(s.key(), "hunter2") {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadSources(t *testing.T) {
	for text, want := range map[string]string{
		"/r":                                     "lacks the git:: prefix",
		"git::":                                  "no repository",
		"git::/r\n":                              "control character",
		"git::--upload-pack=x":                   "cannot begin with -",
		"git::ssh://-oProxyCommand=x/r":          "cannot begin with -",
		"git::git@-host:r":                       "cannot begin with -",
		"git::ext::true":                         "protocol must be",
		"git::ftp://host.invalid/r":              "protocol must be",
		"git::/r//..":                            "within the repository",
		"git::/r///etc":                          "within the repository",
		"git::/r?ref=--force":                    "not the name of",
		"git::/r?ref=a:b":                        "not the name of",
		"git::/r?ref=":                           "not the name of",
		"git::/r?ref=v1//web":                    "must come before",
		"git::/r?sshkey=hunter2":                 "only one ref",
		"git::u:hunter2@host.invalid:r":          "cannot hold a password",
		"git::https://u:hunter2/x@host.invalid":  "malformed",
		"git::https://hunter2/x@host.invalid/r":  "malformed",
		"git::https://hunter2//x@host.invalid/r": "malformed",
		"git::https://hunter2#x@host.invalid/r":  "malformed",
		"git::https://u:hunter2%0a@host.invalid": "malformed",
		"git::https://u:hunter2?@host.invalid":   "only one ref",
	} {
		_, err := parseSource(text, "/base")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestCredentialsAreUsedButNeverShown(t *testing.T) {
	f := newFixture(t)
	f.commit("one")
	t.Setenv("no_proxy", "*")
	git, err := exec.LookPath("git")
	f.must(err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + f.repo}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "hunter1" || password != "hunter2/'" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	source := func(login string) string {
		return "git::http://" + login + server.Listener.Addr().String() + "/.git//web"
	}
	stored := filepath.Join(t.TempDir(), "credentials")
	f.write(stored, "")
	f.git("config", "--global", "credential.helper", "store --file="+stored)

	shown := f.expectError(source(""), "git ls-remote failed") + f.expectError(source("hunter1:hunter3@"), "git ls-remote failed")
	f.expect(source("hunter1:hunter2%2F'@"), "one")
	shown += f.read(f.lockPath()) + f.read(stored)
	if strings.Contains(shown, "hunter") {
		t.Errorf("credentials in:\n%s", shown)
	}
}
