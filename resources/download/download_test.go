package download

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/hosttest"
)

// A flakyServer takes ranges, and breaks its connections as it is told.
type flakyServer struct {
	*httptest.Server
	mu         sync.Mutex
	body, etag string
	// budgets has, for each coming request, how many bytes it gets before the break.
	budgets []int
	ranges  []string
}

func serveFlakily(t *testing.T, body, etag string, budgets ...int) *flakyServer {
	s := &flakyServer{body: body, etag: etag, budgets: budgets}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *flakyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ranges = append(s.ranges, r.Header.Get("Range"))
	if s.etag != "" {
		w.Header().Set("ETag", s.etag)
	}
	if len(s.budgets) > 0 {
		w, s.budgets = &breaking{w, s.budgets[0]}, s.budgets[1:]
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(s.body))
}

func (s *flakyServer) expectRanges(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.ranges, want) {
		t.Fatalf("the ranges asked for are %q, want %q", s.ranges, want)
	}
}

func (s *flakyServer) publish(body, etag string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.body, s.etag = body, etag
}

type breaking struct {
	http.ResponseWriter
	budget int
}

func (b *breaking) Write(data []byte) (int, error) {
	_, _ = b.ResponseWriter.Write(data[:b.budget])
	b.ResponseWriter.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func sha512Of(text string) string { return fmt.Sprintf("sha512:%x", sha512.Sum512([]byte(text))) }

func TestDownloadResumesAtOnce(t *testing.T) {
	h, s := hosttest.New(t, Kinds()), serveFlakily(t, "0123456789", `"v1"`, 3, 4)
	h.Apply(h.Declare("download", hosttest.Arguments{"url": s.URL, "path": "f"}))
	h.Expect(hosttest.Snapshot{"f": "0644 0123456789"})
	s.expectRanges(t, "", "bytes=3-", "bytes=7-")
}

func TestDownloadResumesInALaterRun(t *testing.T) {
	for name, test := range map[string]struct {
		etag, body, newTag string
		checked            bool
		ranges             []string
	}{
		"by its checksum":       {body: "0123456789", checked: true, ranges: []string{"", "bytes=3-", "bytes=3-"}},
		"of other content":      {body: "abcdefghij", checked: true, ranges: []string{"", "bytes=3-", "bytes=3-", ""}},
		"of shorter content":    {body: "ab", checked: true, ranges: []string{"", "bytes=3-", "bytes=3-", ""}},
		"of another version":    {etag: `"v1"`, body: "abcdefghij", newTag: `"v2"`},
		"with nothing to go by": {body: "abcdefghij", ranges: []string{"", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			h, s := hosttest.New(t, Kinds()), serveFlakily(t, "0123456789", test.etag, 3, 0)
			given := hosttest.Arguments{"url": s.URL, "path": "f"}
			if test.checked {
				given["checksum"] = sha512Of(test.body)
			} else if test.etag == "" {
				s.budgets = s.budgets[:1]
			}
			h.Write("f", "old", 0o640)
			h.ExpectEvent(h.Try(h.Declare("download", given)), event.Failed, "broke off after 3 bytes")
			if found := h.Snapshot(); len(found) != 2 || found["f"] != "0640 old" {
				t.Fatalf("after the break: %q", found)
			}
			s.publish(test.body, test.newTag)
			h.Apply(h.Declare("download", given))
			h.Expect(hosttest.Snapshot{"f": "0640 " + test.body})
			if test.ranges != nil {
				s.expectRanges(t, test.ranges...)
			}
		})
	}
}

func TestRevertRemovesAPartialDownload(t *testing.T) {
	h, s := hosttest.New(t, Kinds()), serveFlakily(t, "0123456789", "", 3)
	h.ExpectEvent(h.Try(h.Declare("download", hosttest.Arguments{"url": s.URL, "path": "made/f"})), event.Failed, "broke off")
	h.Revert()
	h.Expect(hosttest.Snapshot{})
}

func TestBadDownloadLeavesTheOldFile(t *testing.T) {
	s := serveFlakily(t, "0123456789", "")
	missing := httptest.NewServer(http.NotFoundHandler())
	defer missing.Close()
	for want, given := range map[string]hosttest.Arguments{
		"wrong checksum: the 10 bytes received have " + sha512Of("0123456789"): {"url": s.URL, "checksum": sha512Of("other")},
		"larger than max_size, which is 9 bytes":                               {"url": s.URL, "max_size": 9},
		"404 Not Found":                                                        {"url": strings.Replace(missing.URL, "//", "//user:hunter2@", 1) + "/?token=hunter2"},
	} {
		h := hosttest.New(t, Kinds())
		h.Write("f", "old", 0o644)
		given["path"] = "f"
		events := h.Try(h.Declare("download", given))
		h.ExpectEvent(events, event.Failed, want)
		if strings.Contains(fmt.Sprint(events), "hunter2") {
			t.Errorf("the credentials are shown: %v", events)
		}
		h.Expect(hosttest.Snapshot{"f": "0644 old"})
	}
}

func TestDownloadAsksNoServerForWhatItHas(t *testing.T) {
	h, s := hosttest.New(t, Kinds()), serveFlakily(t, "content", "")
	h.Write("f", "content", 0o600)
	h.Apply(h.Declare("download", hosttest.Arguments{"url": s.URL, "path": "f", "checksum": sha512Of("content"), "mode": "0755"}))
	h.Expect(hosttest.Snapshot{"f": "0755 content"})
	s.expectRanges(t)
}

func TestDownloadDoesNotWriteThroughALinkAtItsPart(t *testing.T) {
	h, s := hosttest.New(t, Kinds()), serveFlakily(t, "0123456789", "", 3)
	v := h.Declare("download", hosttest.Arguments{"url": s.URL, "path": "f"})
	h.Try(v)
	for part := range h.Snapshot() {
		h.Must(os.Rename(h.Path(part), h.Path("other")))
		h.Must(os.Symlink("other", h.Path(part)))
	}
	h.Apply(v)
	h.Expect(hosttest.Snapshot{"f": "0644 0123456789", "other": "0600 012"})
}

func TestDownloadSendsHeadersAndReportsProgress(t *testing.T) {
	reported := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") != "yes" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		for w.Header().Set("Content-Encoding", "gzip"); ; w.(http.Flusher).Flush() { // which must not be undone
			select {
			case <-reported:
				return
			case <-time.After(10 * time.Millisecond):
				_, _ = w.Write([]byte("x"))
			}
		}
	}))
	defer server.Close()
	dir := conformance.Program(t, "resource \"download\" \"it\" {\npath = \"f\"\nheaders = { X-Token = \"yes\" }\nurl = \""+server.URL+"\"\n}")
	stop := sync.OnceFunc(func() { close(reported) })
	defer stop()
	summary, err := agent.Apply(t.Context(), agent.Options{Path: dir, StateDir: t.TempDir(), Kinds: Kinds(), Emit: func(e event.Event) {
		if e.Type == event.Progressed && e.Step.Status == "downloading" {
			stop()
		}
	}})
	if err != nil || summary.Changed != 1 {
		t.Fatal(summary, err)
	}
}

func TestDownloadConforms(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("test")) }))
	defer server.Close()
	conformance.Check(t, "download", hosttest.InDirectory(t, Kinds(), `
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

func FuzzChecksum(f *testing.F) {
	f.Add("SHA256:" + strings.Repeat("aB", 32))
	f.Add(strings.Repeat("0", 40) + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseChecksum(text)
		if err != nil || text == "" {
			return
		}
		if again, err := parseChecksum(c.algorithm + ":" + c.digits); err != nil || again != c || !c.isSet() {
			t.Fatalf("it reads as %v, and that as %v: %v", c, again, err)
		}
	})
}
