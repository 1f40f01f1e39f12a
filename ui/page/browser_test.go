package page_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page, light and dark, in this directory")

const patience = 2 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// browser is a headless Chromium that can reach only loopback.
type browser struct {
	*testing.T
	ctx context.Context
}

// watchErrors runs in the page. A breach of the policy is an error too.
const watchErrors = `window.errors = [];
for (const name of ["error", "unhandledrejection", "securitypolicyviolation"])
  addEventListener(name, (e) => errors.push(String(e.message ?? e.reason ?? e.violatedDirective)));
""`

func openBrowser(t *testing.T, url string) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(patience), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	ctx, stop := chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1360, 760), chromedp.Navigate(url))
	b.eval(watchErrors)
	t.Cleanup(func() {
		if found := b.eval("errors.join()"); found != "" {
			t.Error("the page had errors:", found)
		}
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b.T, chromedp.Do(b.ctx, steps...))
}

// eval takes a script whose value is a string.
func (b *browser) eval(script string) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	must(b.T, err)
	return text
}

func (b *browser) await(script, pattern string) string {
	b.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		got := b.eval(script)
		if regexp.MustCompile("(?s)" + pattern).MatchString(got) {
			return got
		} else if time.Now().After(deadline) {
			b.Fatalf("%s gives %q, which does not match %q. The page says:\n%s", script, got, pattern, b.eval("document.body.innerText"))
		}
	}
}

// shows waits until the visible elements that a selector picks have a text, with "|" between them.
func (b *browser) shows(selector, pattern string) {
	b.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector), pattern)
}

// click uses the mouse, at the top left, since the middle of a frame is one of its children.
func (b *browser) click(selector string) {
	b.Helper()
	place := b.await(fmt.Sprintf(`[document.querySelector(%q)?.getBoundingClientRect()].map(r => r ? (r.x + 9) + " " + (r.y + 9) : "")[0]`, selector), `\d`)
	var x, y float64
	_, err := fmt.Sscan(place, &x, &y)
	must(b.T, err)
	b.do(chromedp.MouseClickXY(x, y))
}

func (b *browser) photograph(name string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
		})
		must(b.T, err)
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		must(b.T, err)
		must(b.T, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), image, 0o644))
	}
}
