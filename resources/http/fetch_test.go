package http

import (
	"cmp"
	"compress/gzip"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tend/tend/resources/internal/web"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveTLS(t *testing.T, handler http.HandlerFunc) (url, caFile string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return server.URL, caFile
}

func say(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func redirectTo(url string) http.HandlerFunc {
	return http.RedirectHandler(url, http.StatusFound).ServeHTTP
}

func mustFetch(t *testing.T, s source, last document, want string) document {
	t.Helper()
	s.MaxSize = cmp.Or(s.MaxSize, 1000)
	got, err := s.fetch(t.Context(), last)
	if err != nil || got.body != want || got.status != http.StatusOK {
		t.Fatalf("got %+v, %v; want %q", got, err, want)
	}
	return got
}

func mustFail(t *testing.T, s source, want string) {
	t.Helper()
	s.MaxSize = cmp.Or(s.MaxSize, 1000)
	s.URL = strings.Replace(s.URL, "://", "://hush-user:hush-password@", 1) + "/hush-path?token=hush"
	s.Headers = map[string]string{"X-Token": "hush"}
	_, err := s.fetch(t.Context(), document{})
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v, want %q and no credentials", err, want)
	}
}

func TestUnchangedBodyIsNotSentAgain(t *testing.T) {
	for _, validator := range []string{"ETag", "Last-Modified"} {
		var version atomic.Int64
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			text, modified := []string{"old", "new"}[version.Load()], time.Time{}
			if validator == "ETag" {
				w.Header().Set("ETag", `"`+text+`"`)
			} else {
				modified = time.Unix(1e9+version.Load(), 0)
			}
			http.ServeContent(w, r, "", modified, strings.NewReader(text))
		})
		last := mustFetch(t, source{URL: url}, document{}, "old")
		last.body = "kept"
		mustFetch(t, source{URL: url}, last, "kept")
		version.Add(1)
		mustFetch(t, source{URL: url}, last, "new")
	}
}

func TestDateOfTheSameSecondIsNotTrusted(t *testing.T) {
	now := time.Now().UTC().Format(http.TimeFormat)
	if got := web.SettledModified(http.Header{"Date": {now}, "Last-Modified": {now}}); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestValidatorsGoOnlyToTheURLThatGaveThem(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) { say("if "+r.Header.Get("If-None-Match"))(w, r) })
	front := serve(t, redirectTo(echo+"/a"))
	mustFetch(t, source{URL: front}, document{url: echo + "/a", etag: "1"}, "if 1")
	mustFetch(t, source{URL: front}, document{url: echo + "/b", etag: "1"}, "if ")
}

func TestHeadersStayWithTheirHost(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		say(r.Header.Get("X-Token")+"|"+r.Header.Get("Authorization")+"|"+r.Referer())(w, r)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/echo", echo)
	routes.Handle("/near", redirectTo("/echo"))
	routes.Handle("/far", redirectTo(serve(t, echo)))
	url := serve(t, routes.ServeHTTP)
	headers := map[string]string{"x-token": "t", "Authorization": "a"}

	mustFetch(t, source{URL: url + "/near", Headers: headers}, document{}, "t|a|")
	mustFetch(t, source{URL: url + "/far?key=k", Headers: headers}, document{}, "||")
	url = strings.Replace(url, "://", "://u:p@", 1)
	mustFetch(t, source{URL: url + "/near"}, document{}, "|Basic dTpw|")
	mustFetch(t, source{URL: url + "/far"}, document{}, "||")
}

func TestSizeLimit(t *testing.T) {
	url := serve(t, say("12345"))
	mustFetch(t, source{URL: url, MaxSize: 5}, document{}, "12345")
	mustFail(t, source{URL: url, MaxSize: 4}, "larger than max_size, which is 4 bytes")
	mustFail(t, source{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		_, _ = compressor.Write(make([]byte, 100_000))
		_ = compressor.Close()
	})}, "larger than max_size")
}

func TestFailures(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"the server answered 404 Not Found": http.NotFound,
		"304 Not Modified":                  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified) },
		"redirected more than 50 times":     redirectTo("/again"),
		"not UTF-8":                         say("caf\xe9"),
		"EOF":                               func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"reading the body: unexpected EOF":  func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
	} {
		mustFail(t, source{URL: serve(t, handler)}, want)
	}
}

func TestTimeoutCoversTheBody(t *testing.T) {
	for _, sendsHeader := range []bool{false, true} {
		mustFail(t, source{Timeout: 50 * time.Millisecond, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if sendsHeader {
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})}, "timed out after 50ms")
	}
}

func TestTLS(t *testing.T) {
	url, caFile := serveTLS(t, say("safe"))
	mustFetch(t, source{URL: url, CAFile: caFile}, document{}, "safe")
	mustFail(t, source{URL: url}, "certificate")
	mustFail(t, source{URL: url, CAFile: os.DevNull}, "holds no certificate")

	url, caFile = serveTLS(t, redirectTo(serve(t, say("plain"))))
	mustFail(t, source{URL: url, CAFile: caFile}, "from https to plain http")
}

func TestValidate(t *testing.T) {
	const url = "https://example.test"
	for want, s := range map[string]*source{
		"url: it must be":        {MaxSize: 1, URL: "https://u:hush@example.test:port"},
		"an http or https URL":   {MaxSize: 1, URL: "example.test/hush"},
		"max_size: it must be":   {MaxSize: largestMaxSize + 1, URL: url},
		"the name of a header":   {MaxSize: 1, URL: url, Headers: map[string]string{"Token: hush": ""}},
		"Token holds a line end": {MaxSize: 1, URL: url, Headers: map[string]string{"Token": "hush\n"}},
	} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q and no credentials", err, want)
		}
	}
}
