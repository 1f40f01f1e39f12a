package page

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/ui/diagram"
	"github.com/tend/tend/ui/terminal"
)

const (
	// boxesAtFirst is about how many fit on a screen.
	boxesAtFirst = 30
	listLength   = 40
	// siblingsRevealed is how many are shown beside a part that was picked from a list.
	siblingsRevealed = 3
	// trimAbove is how many vertices it takes for their garbage to be worth giving back.
	trimAbove = 1000
	trimDelay = 2 * time.Second
)

type graphView struct {
	Programs []string          `json:"programs"`
	Program  string            `json:"program"`
	Totals   counts            `json:"totals"`
	Unfold   diagram.Unfolding `json:"unfold"`
	Picture  *diagram.Picture  `json:"picture"`
	// Marks has one for each box.
	Marks []mark `json:"marks"`
	// Found is what matches the query, or without one what has not converged.
	Found    list    `json:"found"`
	Activity []item  `json:"activity"`
	Detail   *detail `json:"detail,omitempty"`
}

// outlineKey names what only changes with a program's graph.
type outlineKey struct {
	source  source
	id      string
	since   int64
	version uint64
}

// outlineCache keeps the outline that was last drawn.
type outlineCache struct {
	mu      sync.Mutex
	key     outlineKey
	outline *diagram.Outline
	trim    *time.Timer
}

// about returns a question for just one program.
func about(p status.Status, q status.Question) status.Question {
	q.Program, q.NoParts = p.Name, p.PartOf == ""
	return q
}

func (c *outlineCache) of(ctx context.Context, from source, p status.Status) (*diagram.Outline, error) {
	key := outlineKey{from, p.ID, p.Since.UnixMicro(), p.GraphVersion}
	c.mu.Lock()
	outline, known := c.outline, c.key == key
	c.mu.Unlock()
	if known {
		return outline, nil
	}
	a, err := from.ask(ctx, about(p, status.Question{Graph: true}))
	if a.Graph == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s has stopped", p.Name))
	}
	outline = diagram.NewOutline(*a.Graph)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.key, c.outline = key, outline
	return outline, nil
}

// trimSoon gives back the garbage of a large graph's views, once they have paused.
func (c *outlineCache) trimSoon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trim != nil {
		c.trim.Stop()
	}
	if c.outline != nil && c.outline.Root.Size > trimAbove {
		c.trim = time.AfterFunc(trimDelay, debug.FreeOSMemory)
	}
}

type graphTab struct {
	source
	outlineCache *outlineCache
}

func (t graphTab) fill(ctx context.Context, q query, v *view) error {
	defer t.outlineCache.trimSoon()
	v.Graph = &graphView{
		Programs: []string{}, Totals: counts{}, Unfold: diagram.Unfolding{}, Activity: []item{},
		Picture: diagram.NewOutline(status.Graph{}).Draw(nil),
	}
	if err := t.fillGraph(ctx, q, v); err != nil {
		v.Trouble, v.Revision = terminal.Text(err.Error()), "trouble" // which has it tried again
	}
	return nil
}

func (t graphTab) fillGraph(ctx context.Context, q query, v *view) error {
	g := v.Graph
	running, err := t.ask(ctx, status.Question{Status: true})
	if err != nil || len(running.Statuses) == 0 {
		return err
	}
	for _, p := range running.Statuses {
		g.Programs = append(g.Programs, terminal.Text(p.Name))
	}
	chosen := max(0, slices.Index(g.Programs, q.Program))
	p := running.Statuses[chosen]
	g.Program, v.Trouble = g.Programs[chosen], terminal.Text(strings.Join(p.Errors, "\n"))
	for state, n := range p.Counts {
		g.Totals.add(state, n)
	}
	recent, err := t.ask(ctx, about(p, status.Question{History: &history.Filter{Limit: listLength}}))
	if err != nil {
		return err
	}
	outline, err := t.outlineCache.of(ctx, t.source, p)
	if err != nil {
		return err
	}
	s := indexStates(outline, p.Resources, recent.Entries)
	g.Activity = activity(recent.Entries)
	g.draw(s, q)
	if focus := s.Find(q.Focus); focus != nil {
		g.Detail, err = s.explain(ctx, t.source, p, focus)
	}
	return err
}

func (g *graphView) draw(s *stateIndex, q query) {
	g.Unfold = diagram.Unfolding{}
	maps.Copy(g.Unfold, q.Unfold)
	focus := s.Find(q.Focus)
	open := s.Overview(boxesAtFirst)
	maps.Copy(open, g.Unfold)
	for p := focus; q.Reveal && p != nil && p.Parent != s.Root; p = p.Parent {
		if around := p.Parent.Address; open[around] == 0 {
			open[around], g.Unfold[around] = siblingsRevealed, siblingsRevealed
		}
	}
	g.Picture = s.Draw(open, append(s.worst(), focus)...)
	matching := s.search(q, &g.Found)
	for _, box := range g.Picture.Boxes {
		g.Marks = append(g.Marks, s.mark(box.Parts, matching))
	}
}
