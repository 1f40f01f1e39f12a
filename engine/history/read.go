package history

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/secret"
)

// Dir holds one program's history. It can be read while it is written.
type Dir string

func (d Dir) entries() ring  { return ring(filepath.Join(string(d), "entries")) }
func (d Dir) contents() ring { return ring(filepath.Join(string(d), "overwritten")) }

// edits has a copy of each entry that overwrote something, which outlasts a flood of others.
func (d Dir) edits() ring { return ring(filepath.Join(string(d), "edits")) }

// Filter chooses entries. Its zero value takes all.
type Filter struct {
	// Address is a block, a module or an instance.
	Address string     `json:"address,omitempty"`
	ID      string     `json:"id,omitempty"`
	Event   event.Type `json:"event,omitempty"`
	Since   time.Time  `json:"since,omitzero"`
	Until   time.Time  `json:"until,omitzero"`
	// Overwritten takes only those that overwrote something.
	Overwritten bool `json:"overwritten,omitempty"`
	// Among, unless it is nil, takes only these very addresses.
	Among map[string]bool `json:"-"`
	// Limit takes only the latest.
	Limit int `json:"limit,omitempty"`
}

func (f Filter) takes(e *Entry) bool {
	return (f.Address == "" || spec.Within(e.Address, f.Address)) && (f.Among == nil || f.Among[e.Address]) &&
		(f.ID == "" || f.ID == e.ID) && (f.Event == "" || f.Event == e.Event) &&
		!e.Time.Before(f.Since) && (f.Until.IsZero() || !e.Time.After(f.Until))
}

// hint is a text that every line to be taken holds, which spares the others the decoder.
func (f Filter) hint() []byte {
	if f.ID != "" {
		return beginning(`"id":`, f.ID)
	}
	if f.Address != "" {
		return beginning(`"address":`, f.Address)
	}
	return nil
}

func beginning(key, value string) []byte {
	quoted, _ := json.Marshal(value) // a string
	return append([]byte(key), quoted[:len(quoted)-1]...)
}

// Read returns entries, oldest first.
func (d Dir) Read(f Filter) (entries []Entry, err error) {
	from := d.entries()
	if f.Overwritten {
		from = d.edits()
	}
	err = from.backward(f.hint(), func(line []byte) bool {
		var e Entry
		if json.Unmarshal(line, &e) == nil && f.takes(&e) {
			entries = append(entries, e)
		}
		return f.Limit == 0 || len(entries) < f.Limit
	})
	if entries == nil && err == nil && f.ID != "" && !f.Overwritten {
		f.Overwritten = true
		return d.Read(f)
	}
	slices.Reverse(entries)
	return entries, err
}

// Content returns what the entry with an ID overwrote, or nil if that is not kept.
func (d Dir) Content(id, item string) (found []byte, err error) {
	err = d.contents().backward(beginning(`"id":`, id), func(line []byte) bool {
		var c content
		if json.Unmarshal(line, &c) == nil && c.ID == id && c.Item == item {
			found = c.Content // it may have been overwritten twice in one run, and the first counts
		}
		return true
	})
	return found, err
}

// Link is one step in a chain of causes.
type Link struct {
	Address string `json:"address"`
	// The rest is empty where the history has no entry, as for a data source.
	ID    string     `json:"id,omitempty"`
	Time  time.Time  `json:"time,omitzero"`
	Event event.Type `json:"event,omitempty"`
	Cause string     `json:"cause,omitempty"`
}

// Causes returns the chain that led to an entry, from the entry itself back.
func (d Dir) Causes(e Entry) (chain []Link, err error) {
	const longest = 32
	for len(chain) < longest {
		chain = append(chain, Link{e.Address, e.ID, e.Time, e.Event, e.Cause})
		if e.Source == "" {
			break
		}
		before, err := d.Read(Filter{Address: e.Source, Event: event.Changed, Until: e.Time, Limit: 1})
		if err != nil || before == nil {
			return append(chain, Link{Address: e.Source}), err
		}
		e = before[0]
	}
	return chain, nil
}

// ContentWithout is [Dir.Content], but gives nil for what has become a secret since.
func (d Dir) ContentWithout(secrets *secret.Scrubber, id, item string) ([]byte, error) {
	content, err := d.Content(id, item)
	if text := string(content); secrets.ScrubOutput(text) != text {
		return nil, nil
	}
	return content, err
}
