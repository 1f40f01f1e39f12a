package page_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/resources/exec"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/ui/page"
)

const token = "0123456789abcdef"

func serve(t *testing.T, o page.Options) *httptest.Server {
	o.Token = token
	server := httptest.NewServer(page.New(o))
	t.Cleanup(func() { unplug(server) })
	return server
}

func unplug(server *httptest.Server) {
	_ = server.Config.Close() // it ends the requests that wait
	server.Close()
}

// host is an agent that runs a copy of a program in testdata, and its page.
type host struct {
	*httptest.Server
	t    *testing.T
	dir  string
	stop func()
}

func startHost(t *testing.T, program string) *host { return startMember(t, program, etcd.Config{}) }

func startMember(t *testing.T, program string, store etcd.Config) *host {
	h, programs := &host{t: t, dir: t.TempDir()}, &status.Set{}
	must(t, os.CopyFS(h.dir, os.DirFS(filepath.Join("testdata", program))))
	options := agent.Options{
		Path: h.dir, StateDir: t.TempDir(), Kinds: slices.Concat(file.Kinds(), exec.Kinds()),
		Observed: programs, HistorySize: agent.DefaultHistorySize, Emit: func(event.Event) {},
		HostName: "web1", Fleet: agent.Fleet{Store: store},
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- agent.Run(ctx, options, nil) }()
	h.stop = sync.OnceFunc(func() {
		stop()
		must(t, <-ended)
	})
	t.Cleanup(h.stop)
	h.Server = serve(t, page.Options{Title: "web1", Programs: programs})
	return h
}

func (h *host) write(name, content string) {
	staged := filepath.Join(h.dir, ".staged")
	must(h.t, os.WriteFile(staged, []byte(content), 0o644))
	must(h.t, os.Rename(staged, filepath.Join(h.dir, name)))
}

func box(address string) string { return fmt.Sprintf(".box[data-address='%s']", address) }

func TestPageFollowsAnAgent(t *testing.T) {
	h := startHost(t, "small")
	b := openBrowser(t, h.URL)
	b.shows("#login h2", "needs its token")
	b.do(chromedp.KeyEvent("wrong" + kb.Enter))
	b.shows("#refusal", "not the right one")
	b.eval(`location.hash = "token=` + token + `"`)
	b.shows("#totals button", `^1failed\|1blocked\|1drifted\|7converged$`)
	b.await("location.href", `/$`)
	b.shows(".box.failed .label, .box.blocked .label", `^(migrate\|warm_cache|warm_cache\|migrate)$`)
	b.photograph("small")

	b.click(box(`file.site["blog"]`))
	b.shows("#panel .source", `resource "file" "site"`)
	h.write("port", "8443")
	b.shows("#panel .cause", `^changed because data.file.port changed\|changed on the first check after a start$`)
	b.shows("#panel .added", `^ *\+  listen 8443;`)
	b.photograph("small-why")

	// Drift appears as it happens, and what it wrote stays text.
	h.write("out/conf.d/blog.conf", "<img src=x onerror=alert(1)>\x1b[2J\n")
	b.shows("#panel .cause", "^changed because it had drifted")
	b.shows("#panel .removed", `^ *-<img src=x onerror=alert\(1\)>\\x1b\[2J`)
	b.await(`String(document.querySelectorAll("#panel img").length)`, "^0$")
	b.click(box("exec.reload"))
	b.shows("#panel .cause", `^changed because file.site\["blog"\] changed because it had drifted`)

	b.click(box("exec.migrate"))
	b.shows("#panel .message", "the database is read-only")
	b.click(box("file.motd"))
	b.shows("#panel .change", `^differs now.*\+Managed by tend`)
	h.write("out/motd", "Managed by tend.\n")
	b.shows("#totals button", `\|8converged$`)
	b.click(box("file.certificate"))
	b.shows("#panel .source", `tls.pem`)
	if text := b.eval("document.body.textContent"); strings.Contains(text, "a private key") {
		t.Error("the page shows a secret:", text)
	}

	h.write("more.hcl", "resource {")
	b.shows("#trouble", `more.hcl:1`)
	h.write("more.hcl", "resource \"file\" \"new\" {\nfor_each = [\"<b>&amp;\"]\npath = \"out/new\"\n}")
	b.shows(".row .label", "<b>&amp;")
	b.shows("#trouble", "^$")

	unplug(h.Server)
	b.shows("#connection", "Disconnected")
}

func TestTenThousandResourcesFold(t *testing.T) {
	b := openBrowser(t, startHost(t, "large").URL+"/#token="+token)
	b.shows("#totals button", `^2failed\|1blocked\|10,001converged$`)
	b.await(`String(document.querySelectorAll(".box").length)`, "^8$")
	b.shows(".stack.failed .label", "^zone$")
	b.photograph("large")

	b.click(box("file.zone") + " .fold")
	b.shows(".row.failed .label, .rest .label", `^site404.example\|site7.example\|990 more$`)
	b.click(".rest")
	b.shows(".rest .label", "^950 more$")
	b.click(box("file.zone") + " .fold")
	b.shows(".row", "^$")

	b.click("#search")
	b.do(chromedp.KeyEvent("SITE[512] robots"))
	b.shows("#panel h3", "^1 found$")
	b.shows(".box:not(.dimmed) .label", "^site$")
	b.click("#panel .entry")
	b.shows(".box.selected .label", "^robots.txt$")
	b.shows("#panel", `site/main.hcl:7.*Comes after.*module.site\[512\].directory.home`)
	b.photograph("large-search")

	b.do(chromedp.KeyEvent(kb.Escape))
	b.click("#totals [data-state=failed]")
	b.shows("#panel h3", "^2 found$")
}

func TestOnlyTheTokenReadsAndNothingWrites(t *testing.T) {
	h := startHost(t, "small")
	ask := func(method, path, authorization string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, h.URL+path, nil)
		must(t, err)
		request.Header.Set("Authorization", authorization)
		response, err := h.Client().Do(request)
		must(t, err)
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		if !strings.HasPrefix(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has no policy", path)
		}
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}
	const good = "Bearer " + token
	etcdtest.Eventually(t, "the program shows", func() bool { return strings.Contains(ask("GET", "/api/view", good), "exec.migrate") })
	for _, c := range []struct{ method, path, authorization, want string }{
		{"GET", "/api/view", "", "401"},
		{"GET", "/api/view", "Bearer ", "401"},
		{"GET", "/api/view", good + "0", "401"},
		{"GET", "/api/view?token=" + token, "", "401"},
		{"POST", "/api/view", good, "405"},
		{"GET", "/api/view?query=[", good, "400"},
		{"GET", `/api/view?query={"focus":"nope","reveal":true,"tab":"x","unfold":{"file.site":-1,"":-5}}`, good, "200"},
	} {
		if got := ask(c.method, c.path, c.authorization); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
