// Package page is the read-only web page of an agent or a fleet.
//
// The browser sends its whole [query] and gets all that this shows, so the server keeps
// nothing for a reader. It only asks the engine and the store, so no reader holds them up.
package page

import (
	"context"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/tend/tend/internal/wait"

	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/ui/terminal"
)

//go:embed assets
var assets embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const (
	// pollInterval is how often a waiting request looks for a change, so also how often a page is drawn.
	pollInterval = 400 * time.Millisecond
	// longestWait is within what proxies allow.
	longestWait = 50 * time.Second
)

// Options say what a page shows. Either Programs or Store may be nil. With no
// Programs it shows those of any host, and so an agent's token opens no other host.
type Options struct {
	Title, Token string
	Programs     *status.Set
	Store        *etcd.Store
}

// query is what a reader has chosen to see.
type query struct {
	Tab     string         `json:"tab"`
	Host    string         `json:"host"`
	Program string         `json:"program"`
	Unfold  map[string]int `json:"unfold"`
	// Focus is the address to explain. Reveal unfolds what is around it.
	Focus  string `json:"focus"`
	Reveal bool   `json:"reveal"`
	Search string `json:"search"`
	State  string `json:"state"`
}

type view struct {
	Revision string `json:"revision"`
	Title    string `json:"title"`
	// Tabs says that there are both a graph and a fleet to choose from.
	Tabs    bool       `json:"tabs"`
	Trouble string     `json:"trouble,omitempty"`
	Graph   *graphView `json:"graph,omitempty"`
	Fleet   *fleetView `json:"fleet,omitempty"`
}

// tab is one thing to look at.
type tab interface {
	// revision is cheap, and differs whenever the view may.
	revision(context.Context) (string, error)
	// pause is how long a waiting request leaves between two looks at that.
	pause() time.Duration
	fill(context.Context, query, *view) error
}

type server struct {
	Options
	outlineCache outlineCache
}

// New returns the page. Only its files, which tell nothing, can be had without the token.
func New(o Options) http.Handler {
	s := &server{Options: o}
	files, _ := fs.Sub(assets, "assets") // the name is valid
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.HandleFunc("GET /api/view", s.serveView)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}

func (s *server) serveView(w http.ResponseWriter, r *http.Request) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "the token is missing or wrong", http.StatusUnauthorized)
		return
	}
	var q query
	if text := r.FormValue("query"); text != "" && json.Unmarshal([]byte(text), &q) != nil {
		http.Error(w, "the query is not the JSON that this version expects: reload the page", http.StatusBadRequest)
		return
	}
	chosen, v := s.choose(q)
	var err error
	v.Revision, err = awaitChange(r.Context(), chosen, r.FormValue("after"))
	if err == nil {
		err = chosen.fill(r.Context(), q, v)
	}
	if err != nil {
		http.Error(w, terminal.Text(secret.Process.Scrub(err.Error())), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // the reader has gone
}

// choose returns the tab that a query means, and the frame of its view.
func (s *server) choose(q query) (tab, *view) {
	v := &view{Title: terminal.Text(s.Title)}
	var from source
	if s.Programs != nil {
		from = ownPrograms{s.Programs}
	} else if q.Host != "" {
		from = hostPrograms{s.Store, q.Host}
	}
	v.Tabs = from != nil && s.Store != nil
	if from == nil || q.Tab == "fleet" && s.Store != nil {
		return fleetTab{store: s.Store, graphs: s.Programs == nil && !s.Store.Embedded()}, v
	}
	if s.Programs == nil {
		v.Title = terminal.Text(q.Host)
	}
	return graphTab{from, &s.outlineCache}, v
}

// awaitChange answers a first request at once, and makes later ones pause.
func awaitChange(ctx context.Context, t tab, after string) (string, error) {
	for deadline := time.Now().Add(longestWait); after != "" && time.Now().Before(deadline); {
		if err := wait.Sleep(ctx, t.pause()); err != nil {
			return "", err
		}
		if revision, err := t.revision(ctx); err != nil || revision != after {
			return revision, err
		}
	}
	return t.revision(ctx)
}
