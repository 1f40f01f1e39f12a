package page

import (
	"cmp"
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

// counts has no zeros.
type counts map[engine.State]int

func (c counts) add(state engine.State, n int) {
	c[state] += n
	if c[state] == 0 {
		delete(c, state)
	}
}

// mark is how the resources in a box stand.
type mark struct {
	Counts  counts `json:"counts"`
	Matches bool   `json:"matches,omitempty"`
	// Changed is the time of the last change, if that is among the recent ones.
	Changed int64 `json:"changed,omitempty"`
}

// item is a line of a list.
type item struct {
	Address string       `json:"address"`
	State   engine.State `json:"state"`
	Message string       `json:"message,omitempty"`
	Time    time.Time    `json:"time,omitzero"`
}

// list keeps the first of its items.
type list struct {
	Total int    `json:"total"`
	Items []item `json:"items"`
}

func (l *list) add(r status.Resource) {
	l.Total++
	if len(l.Items) < listLength {
		l.Items = append(l.Items, item{Address: r.Address, State: r.State, Message: reason(r)})
	}
}

// stateIndex lays the states over an outline. All that is not troubled has converged, so
// it costs nothing for those.
type stateIndex struct {
	*diagram.Outline
	// troubled has the most urgent first.
	troubled []status.Resource
	within   map[*diagram.Part]counts
	changed  map[*diagram.Part]int64
}

func indexStates(o *diagram.Outline, troubled []status.Resource, recent []history.Entry) *stateIndex {
	s := &stateIndex{o, troubled, map[*diagram.Part]counts{}, map[*diagram.Part]int64{}}
	for _, r := range troubled {
		for p := o.Find(r.Address); p != nil && !r.Removed; p = p.Parent {
			if s.within[p] == nil {
				s.within[p] = counts{}
			}
			s.within[p][r.State]++
		}
	}
	for _, e := range recent {
		for p := o.Find(e.Address); p != nil && e.Event == event.Changed; p = p.Parent {
			s.changed[p] = e.Time.UnixMicro()
		}
	}
	return s
}

func (s *stateIndex) mark(parts []*diagram.Part, matching map[*diagram.Part]bool) mark {
	m, converged := mark{Counts: counts{}}, 0
	for _, p := range parts {
		converged += p.Size
		for state, n := range s.within[p] {
			m.Counts.add(state, n)
			converged -= n
		}
		m.Matches, m.Changed = m.Matches || matching[p], max(m.Changed, s.changed[p])
	}
	m.Counts.add(engine.StateConverged, max(0, converged))
	return m
}

// worst returns a few of the resources that are in lasting trouble.
func (s *stateIndex) worst() (parts []*diagram.Part) {
	for _, r := range s.troubled {
		passing := r.State == engine.StateChanging || r.State == engine.StateWaiting || r.State == engine.StateSkipped
		if !passing && len(parts) < diagram.Handful {
			parts = append(parts, s.Find(r.Address))
		}
	}
	return parts
}

// each visits the resources in a part, the troubled ones first.
func (s *stateIndex) each(in *diagram.Part, visit func(status.Resource)) {
	for _, r := range s.troubled {
		if in.Holds(s.Find(r.Address)) || in == s.Root {
			visit(r)
		}
	}
	in.Walk(func(p *diagram.Part) {
		if p.IsResource() && s.within[p] == nil {
			visit(status.Resource{Address: p.Address, State: engine.StateConverged})
		}
	})
}

// search lists what matches, and returns the parts that hold any of it.
func (s *stateIndex) search(q query, found *list) map[*diagram.Part]bool {
	if q.Search == "" && q.State == "" {
		for _, r := range s.troubled {
			if r.State != engine.StateSkipped {
				found.add(r)
			}
		}
		return nil
	}
	words, matching := strings.Fields(strings.ToLower(q.Search)), map[*diagram.Part]bool{}
	s.each(s.Root, func(r status.Resource) {
		text := strings.ToLower(r.Address + " " + r.Reason)
		lacks := func(word string) bool { return !strings.Contains(text, word) }
		if q.State != "" && q.State != string(r.State) || slices.ContainsFunc(words, lacks) {
			return
		}
		found.add(r)
		for p := s.Find(r.Address); p != nil && !matching[p]; p = p.Parent {
			matching[p] = true
		}
	})
	return matching
}

// reason says in words why a resource has not converged.
func reason(r status.Resource) string {
	if r.State == engine.StateHeld && r.Hold != nil {
		text := cmp.Or(r.Hold.Reason, "no reason was given")
		if !r.Hold.Until.IsZero() {
			text += ", until " + terminal.Time(r.Hold.Until)
		}
		return terminal.Text(text)
	}
	return terminal.Text(r.Reason)
}

// activity lists the last entry of each resource, the newest first.
func activity(entries []history.Entry) []item {
	items := []item{}
	for _, e := range slices.Backward(entries) {
		state := engine.StateConverged
		if e.Error != "" {
			state = engine.StateFailed
		} else if e.Event == event.Planned {
			state = engine.StateDrifted
		}
		if e.Address != "" && !slices.ContainsFunc(items, func(i item) bool { return i.Address == e.Address }) {
			items = append(items, item{e.Address, state, describe(history.Link{Event: e.Event, Cause: e.Cause}, history.Link{Address: e.Source}), e.Time})
		}
	}
	return items
}
