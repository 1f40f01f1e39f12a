package page

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/history"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/ui/diagram"
	"github.com/tend/tend/ui/terminal"
)

const changesShown = 3

// detail is all that is known of one part.
type detail struct {
	Address string   `json:"address"`
	Counts  counts   `json:"counts"`
	Message string   `json:"message,omitempty"`
	Changes []change `json:"changes,omitempty"`
	Place   string   `json:"place,omitempty"`
	Line    int      `json:"line,omitempty"`
	Source  []string `json:"source,omitempty"`
	// Members is set for a part that holds others.
	Members *list `json:"members,omitempty"`
	After   list  `json:"after"`
	Before  list  `json:"before"`
}

type change struct {
	Time  time.Time `json:"time,omitzero"`
	Story string    `json:"story"`
	Diff  []string  `json:"diff,omitempty"`
}

func (s *stateIndex) explain(ctx context.Context, from source, program status.Status, p *diagram.Part) (*detail, error) {
	d := &detail{Address: p.Address, Counts: s.mark([]*diagram.Part{p}, nil).Counts}
	earlier, later := p.Neighbours()
	d.After, d.Before = s.listOf(earlier), s.listOf(later)
	sample := p // the instances of a block share its source
	if len(p.Children) > 0 {
		d.Members = &list{}
		s.each(p, d.Members.add)
		sample = p.Children[0]
	}
	if !sample.IsResource() || sample != p && sample.Kind != "" {
		return d, nil
	}
	a, err := from.ask(ctx, about(program, status.Question{Find: &status.Target{Address: sample.Address}, Why: changesShown}))
	at := slices.IndexFunc(a.Whys, func(why status.Why) bool { return why.Address == sample.Address })
	if at < 0 {
		return d, err
	}
	why := &a.Whys[at]
	d.Place, d.Line = terminal.Text(fmt.Sprintf("%s:%d", terminal.ShortPath(why.File, directoryOf(program.Path)), why.Line)), why.Line
	for _, line := range why.Source {
		d.Source = append(d.Source, terminal.Text(line))
	}
	if sample == p {
		d.Message, d.Changes = reason(why.Resource), changesOf(why)
	}
	return d, err
}

// directoryOf takes the path of a program, which is a directory or its one file.
func directoryOf(path string) string {
	if strings.HasSuffix(path, ".hcl") || strings.HasSuffix(path, ".json") {
		return filepath.Dir(path)
	}
	return path
}

func (s *stateIndex) listOf(parts []*diagram.Part) (l list) {
	for _, p := range parts {
		r := status.Resource{Address: p.Address, State: "value"}
		in := s.mark([]*diagram.Part{p}, nil).Counts
		if i := slices.IndexFunc(status.States(), func(state engine.State) bool { return in[state] > 0 }); i >= 0 {
			r.State = status.States()[i]
		}
		l.add(r)
	}
	return l
}

// changesOf has the newest first, and before those what is yet to be changed.
func changesOf(why *status.Why) (changes []change) {
	if why.Differs && why.Changes != nil {
		changes = append(changes, change{Story: "differs now, and is left so", Diff: terminal.DiffLines(why.Changes)})
	}
	for i, e := range slices.Backward(why.History) {
		chain := []history.Link{{Event: e.Event, Cause: e.Cause}, {Address: e.Source}}
		if i == len(why.History)-1 && why.Causes != nil {
			chain = why.Causes
		}
		if i < len(why.History)-1 && e.Error != "" && e.Error == why.History[i+1].Error {
			continue
		}
		c := change{e.Time, describe(chain[0], chain[1:]...), append(terminal.TouchedLines(e.AsEvent()), terminal.DiffLines(e.Changes)...)}
		if e.Error != "" && e.Error != why.Reason {
			c.Diff = append(c.Diff, terminal.Text(e.Error))
		}
		changes = append(changes, c)
	}
	return changes
}

// describe tells an event with the chain of changes behind it.
func describe(e history.Link, causes ...history.Link) string {
	text, cause := string(e.Event), e.Cause
	switch e.Event {
	case event.Planned:
		text = "would change"
	case event.Failed, event.Retrying:
		return text // further tries keep the cause of the first
	}
	for _, link := range causes {
		if link.Address != "" {
			text, cause = text+" because "+link.Address+" changed", link.Cause
		}
	}
	return terminal.Text(text + terminal.Because(cause))
}
