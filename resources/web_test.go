package resources_test

import (
	"compress/gzip"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/download"
	"github.com/tend/tend/resources/file"
	datahttp "github.com/tend/tend/resources/http"
	"github.com/tend/tend/resources/internal/conformance"
)

// site answers with what it was asked for, and by whom. Its first path element can
// ask for something else. In a Location, SELF and OTHER stand for the two servers.
type site struct{ self, other string }

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	action, rest, _ := strings.Cut(r.URL.Path[1:], "/")
	redirect := func(status int, to string) {
		w.Header().Set("Location", strings.NewReplacer("SELF", s.self, "OTHER", s.other).Replace(to))
		w.WriteHeader(status)
	}
	count, _ := strconv.Atoi(rest)
	_, _, isKnown := r.BasicAuth()
	switch {
	case action == "to":
		redirect(count, r.URL.Query().Get("l"))
	case action == "hops" && count > 0:
		redirect(http.StatusFound, fmt.Sprint("/hops/", count-1))
	case action == "cookie" && len(r.CookiesNamed("session")) == 0:
		w.Header().Set("Set-Cookie", "session=1; Path=/")
		redirect(http.StatusFound, r.URL.Path)
	case action == "private" && !isKnown:
		w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
		w.WriteHeader(http.StatusUnauthorized)
	case action == "status":
		w.WriteHeader(count)
		_, _ = fmt.Fprint(w, "status")
	case action == "gzip" && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"), action == "stored.gz":
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = fmt.Fprint(packer, "text")
		_ = packer.Close()
	case action == "gzip":
		_, _ = fmt.Fprint(w, "text")
	default:
		var segments []string
		for segment := range strings.SplitSeq(r.URL.EscapedPath(), "/") {
			plain, _ := url.PathUnescape(segment)
			segments = append(segments, plain)
		}
		_, _ = fmt.Fprintf(w, "%q %q", segments, r.URL.Query())
		for _, name := range []string{"Accept", "Authorization", "Cookie", "X-Token", "Via"} {
			_, _ = fmt.Fprintf(w, " %s=%s", name, r.Header.Get(name))
		}
	}
}

func serveSites(t *testing.T) *site {
	near, far := &site{}, &site{}
	servers := []*httptest.Server{httptest.NewUnstartedServer(near), httptest.NewUnstartedServer(far)}
	near.self, far.self = servers[0].Listener.Addr().String(), servers[1].Listener.Addr().String()
	near.other, far.other = far.self, near.self
	for _, server := range servers {
		server.Start()
		t.Cleanup(server.Close)
	}
	return near
}

// withoutProxies also skips the test if a tool is missing.
func withoutProxies(t *testing.T) {
	for _, tool := range []string{"curl", "wget"} {
		_, err := exec.LookPath(tool)
		if err != nil {
			t.Skipf("%s is not installed", tool)
		}
	}
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), "")
	}
}

type fetch struct {
	// tool is the oracle, where curl and wget differ.
	tool, url, header string
	isBinary          bool
}

// expectSame returns what the tool and both kinds got.
func expectSame(t *testing.T, f fetch) string {
	t.Helper()
	argv := []string{"curl", "-q", "-sSfLg", "--cookie", "", f.url}
	if f.tool == "wget" {
		argv = []string{"wget", "--no-config", "--no-netrc", "--no-hsts", "-nv", "-t1", "-O-", f.url}
	}
	headers := "{}"
	name, value, hasHeader := strings.Cut(f.header, ": ")
	if hasHeader {
		argv = append(argv, "--header", f.header)
		headers = fmt.Sprintf("{ %q = %q }", name, value)
	}
	want, err := exec.Command(argv[0], argv[1:]...).Output()
	if err != nil {
		t.Fatalf("%q: %v", argv, err)
	}
	program := fmt.Sprintf("resource \"download\" \"a\" {\nurl = %q\npath = \"download\"\nheaders = %s\n}\n", f.url, headers)
	names, events := []string{"download"}, []string{"changed download.a"}
	if !f.isBinary {
		program += fmt.Sprintf("data \"http\" \"a\" {\nurl = %q\nrequest_headers = %s\n}\n", f.url, headers) +
			"resource \"file\" \"a\" {\npath = \"data\"\ncontent = data.http.a.body\n}\n"
		names, events = append(names, "data"), append(events, "changed file.a")
	}
	o := conformance.Operate(t, func() []*resource.Kind { return slices.Concat(file.Kinds(), download.Kinds(), datahttp.Kinds()) })
	o.Write(program).Apply(events...)
	for _, name := range names {
		got, err := os.ReadFile(filepath.Join(o.Path, name))
		if err != nil || string(got) != string(want) {
			t.Errorf("%s got %q, and %s %q: %v", name, got, argv[0], want, err)
		}
	}
	return string(want)
}

func via(location string) string { return "/to/302?l=" + url.QueryEscape(location) }

func TestURLsAgreeWithCurlAndWget(t *testing.T) {
	withoutProxies(t)
	s := serveSites(t)
	plain, login := "http://"+s.self, "http://user:p%40ss@"+s.self
	fetches := []fetch{
		{url: plain}, {url: plain + "/hops/45"}, {url: plain + "/cookie"}, {url: plain + "/cookie", tool: "wget"},
		{url: plain + "/status/203"}, {url: plain + "/gzip"}, {url: plain + "/stored.gz", isBinary: true},
		{url: plain + "/a/../b/./c//d#100%"}, {url: plain + "/a%2Fb/c+d;e=[1]?f=%2B+|{}"}, {url: "HTTP://" + s.self + "?a=b"},
		{url: plain + "/a b/é%2F日本?c=d e&f=ü", tool: "wget"}, {url: plain + "/100%.txt", tool: "wget"}, {url: plain + `/a"<>^|{}\b`, tool: "wget"},
		{url: "http://token@" + s.self + "/private"}, {url: "http://user:p^{é}%ss@" + s.self + "/private"},
		{url: login + via("/private")}, {url: login + via("http://SELF/private")}, {url: login + via("//SELF/private")},
		{url: login + via("http://OTHER"+via("http://"+s.self+"/a"))},
		{url: login + via("http://SELF/private"), header: "Authorization: Basic YTpi"},
		{url: plain + via("http://own:login@OTHER/private"), tool: "wget"},
		{url: plain + via("http://SELF/a"), header: "X-Token: secret"}, {url: plain + via("http://OTHER/a"), header: "Accept: text/plain"},
		{url: plain + via("/a b/é%2F?c=d e&f=ü")}, {url: plain + via("/100%.txt"), tool: "wget"}, {url: plain + via("../a/./b#c%")},
	}
	for _, status := range []string{"300", "301", "303", "307", "308"} {
		fetches = append(fetches, fetch{url: plain + "/to/" + status + "?l=/a"})
	}
	for _, f := range fetches {
		t.Run(strings.NewReplacer(s.self, "host", url.QueryEscape(s.self), "host").Replace(f.url), func(t *testing.T) { expectSame(t, f) })
	}
}

func TestNoCredentialsGoToAnotherOrigin(t *testing.T) {
	withoutProxies(t)
	s := serveSites(t)
	renamed := strings.Replace(s.self, "127.0.0.1", "localhost", 1)
	for _, location := range []string{"http://OTHER/a", "//OTHER/a", "http://" + renamed + "/a"} {
		for _, header := range []string{"", "Authorization: Bearer secret", "Cookie: secret=1"} {
			got := expectSame(t, fetch{url: "http://user:secret@" + s.self + via(location), header: header})
			if !strings.Contains(got, "Authorization= Cookie= ") {
				t.Errorf("%s got %s", location, got)
			}
		}
	}
}

func TestProxiesAgreeWithCurl(t *testing.T) {
	withoutProxies(t)
	s := serveSites(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Via", "proxy "+r.Header.Get("Proxy-Authorization"))
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	address := proxy.Listener.Addr().String()
	// This too leads to the loopback interface, but is not exempt from proxies.
	_, port, _ := net.SplitHostPort(s.self)
	target := "http://0.0.0.0:" + port + via("/a")
	for _, test := range [][]string{
		{"Via=proxy", "http_proxy", proxy.URL},
		{"Via=proxy", "http_proxy", address},
		{"Via=proxy", "ALL_PROXY", proxy.URL},
		{"Via=proxy Basic dTpw", "http_proxy", "http://u:p@" + address, "HTTP_PROXY", proxy.URL, "all_proxy", proxy.URL},
		{"Via=", "https_proxy", proxy.URL},
		{"Via=", "http_proxy", proxy.URL, "no_proxy", "example.com, 0.0.0.0"},
		{"Via=", "all_proxy", proxy.URL, "NO_PROXY", "*"},
	} {
		t.Run(test[1], func(t *testing.T) {
			for pair := range slices.Chunk(test[1:], 2) {
				t.Setenv(pair[0], pair[1])
			}
			got := expectSame(t, fetch{url: target})
			if !strings.HasSuffix(strings.TrimSpace(got), test[0]) {
				t.Errorf("got %s, want %s", got, test[0])
			}
		})
	}
}
