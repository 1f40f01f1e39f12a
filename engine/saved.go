package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tend/tend/engine/journal"
)

// maxInlineContent is the largest content kept in the journal's tables.
const maxInlineContent = 32 << 10

// ErrForgotten says that another resource has just brought an original back.
var ErrForgotten = errors.New("another revert has been quicker")

// Saved is an [Original] from the journal.
type Saved struct {
	Of   Thing
	Part string

	at     entryKey
	entry  savedEntry
	ledger *ledger
}

type savedEntry struct {
	State json.RawMessage `json:"state"`
	// The content is in the contents table if Inline, or else in File, if anywhere.
	Inline bool   `json:"inline,omitempty"`
	File   string `json:"file,omitempty"`
	// First says of a previous state that it is also the original.
	First bool `json:"first,omitempty"`
}

// Decode reads the state.
func (s Saved) Decode(state any) error { return json.Unmarshal(s.entry.State, state) }

// IsFirst reports whether a previous state is also the original.
func (s Saved) IsFirst() bool { return s.entry.First }

// IsLarge says that the content can be read only within [Change.Apply].
func (s Saved) IsLarge() bool { return s.entry.File != "" }

// Open returns the content.
func (s Saved) Open() (io.ReadCloser, error) {
	if s.entry.File != "" {
		return s.ledger.OpenFile(s.entry.File)
	}
	content, err := s.inlineContent()
	return io.NopCloser(bytes.NewReader(content)), err
}

func (s Saved) inlineContent() ([]byte, error) {
	if !s.entry.Inline {
		return nil, nil
	}
	content, err := s.ledger.get(journal.Contents, s.at.contentKey())
	if err != nil || content != nil {
		return content, err
	}
	if _, saved, _ := s.ledger.saved(s.at); !saved {
		return nil, ErrForgotten
	}
	return nil, errors.New("the saved content is missing from the state")
}

func (s Saved) isPending() bool {
	_, pending := s.ledger.unflushed(s.at.table, s.at.key)
	return pending
}

func partKey(key, part string) string { return key + "\x00" + part }

func (at entryKey) contentKey() string { return string(at.table) + "\x00" + at.key }

// save calls slow before it stores large content.
func (l *ledger) save(at entryKey, original Original, first bool, slow func()) error {
	state, err := json.Marshal(original.State)
	if err != nil {
		return err
	}
	entry := savedEntry{State: state, First: first}
	var writes []journal.Write
	if original.Content != nil {
		if writes, err = l.saveContent(at, &entry, original.Content, slow); err != nil {
			return err
		}
	}
	l.write(append(writes, entry.writeAt(at))...)
	return nil
}

func (e savedEntry) writeAt(at entryKey) journal.Write {
	value, _ := json.Marshal(e) // valid JSON and plain fields
	return journal.Write{Table: at.table, Key: at.key, Value: value}
}

func (l *ledger) saveContent(at entryKey, entry *savedEntry, open func() (io.ReadCloser, error), slow func()) ([]journal.Write, error) {
	content, err := open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }() // it was only read
	head, err := io.ReadAll(io.LimitReader(content, maxInlineContent+1))
	if err != nil || len(head) == 0 {
		return nil, err
	}
	entry.Inline = len(head) <= maxInlineContent
	if entry.Inline {
		return []journal.Write{{Table: journal.Contents, Key: at.contentKey(), Value: head}}, nil
	}
	slow()
	entry.File, err = l.SaveFile(io.MultiReader(bytes.NewReader(head), content))
	return []journal.Write{{Table: journal.Files, Key: entry.File, Value: []byte{1}}}, err
}

func (l *ledger) saved(at entryKey) (Saved, bool, error) {
	value, err := l.get(at.table, at.key)
	if err != nil || value == nil {
		return Saved{}, false, err
	}
	saved, err := l.decodeSaved(at, value)
	return saved, err == nil, err
}

func (l *ledger) savedUnder(table journal.Table, key string) ([]Saved, error) {
	entries, err := l.list(table, key)
	all := make([]Saved, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		all[i], err = l.decodeSaved(entryKey{table, entries[i].Key}, entries[i].Value)
	}
	return all, err
}

func (l *ledger) decodeSaved(at entryKey, value []byte) (Saved, error) {
	saved := Saved{at: at, ledger: l}
	_, saved.Part, _ = strings.Cut(at.key, "\x00")
	return saved, json.Unmarshal(value, &saved.entry)
}

func (l *ledger) forget(at entryKey) error {
	saved, ok, err := l.saved(at)
	if ok {
		saved.forget()
	}
	return err
}

func (l *ledger) forgetUnder(table journal.Table, key string) error {
	all, err := l.savedUnder(table, key)
	for i := 0; i < len(all) && err == nil; i++ {
		all[i].forget()
	}
	return err
}

func (s Saved) forget() {
	writes := s.deletions()
	if s.entry.File != "" {
		writes = append(writes, journal.Write{Table: journal.Files, Key: s.entry.File})
	}
	s.ledger.write(writes...)
}

func (s Saved) deletions() []journal.Write {
	writes := []journal.Write{{Table: s.at.table, Key: s.at.key}}
	if s.entry.Inline {
		writes = append(writes, journal.Write{Table: journal.Contents, Key: s.at.contentKey()})
	}
	return writes
}

// moveTo gives the entry another key, or another journal. That has it durably before
// this one loses it.
func (s Saved) moveTo(to *ledger, at entryKey) error {
	if to != s.ledger {
		err := to.save(at, Original{State: s.entry.State, Content: s.Open}, s.entry.First, func() {})
		if err = cmp.Or(err, to.flush()); err == nil {
			s.forget()
		}
		return err
	}
	writes := append(s.deletions(), s.entry.writeAt(at))
	if s.entry.Inline {
		content, err := s.inlineContent()
		if err != nil {
			return err
		}
		writes = append(writes, journal.Write{Table: journal.Contents, Key: at.contentKey(), Value: content})
	}
	to.write(writes...)
	return nil
}

// ledgers are read as one, in which the first entry of each key counts.
type ledgers []*ledger

func (all ledgers) find(at entryKey) (Saved, bool, error) {
	for _, l := range all {
		if saved, ok, err := l.saved(at); ok || err != nil {
			return saved, ok, err
		}
	}
	return Saved{}, false, nil
}

func (all ledgers) list(table journal.Table, key string) ([]Saved, error) {
	var list []Saved
	for _, l := range all {
		more, err := l.savedUnder(table, key)
		if err != nil {
			return nil, err
		}
		list = append(list, more...)
	}
	slices.SortStableFunc(list, func(a, b Saved) int { return strings.Compare(a.Part, b.Part) })
	return slices.CompactFunc(list, func(a, b Saved) bool { return a.Part == b.Part }), nil
}

// holding returns the ledger that has a plain value, or else the first.
func (all ledgers) holding(table journal.Table, key string) (*ledger, []byte, error) {
	for _, l := range all {
		if value, err := l.get(table, key); value != nil || err != nil {
			return l, value, err
		}
	}
	return all[0], nil, nil
}
