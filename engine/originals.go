package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tend/tend/engine/journal"
)

// maxInlineContent is the largest content kept in the journal's tables.
const maxInlineContent = 32 << 10

// Original describes something as it is just before a change. The engine keeps
// only the first that it is given for each Of and Part.
type Original struct {
	// Of is set for a thing that the resource changes without owning it, such as
	// a missing parent directory. Whoever owns it, now or later, finds it among
	// its own originals.
	Of Thing
	// Part tells a resource's originals apart, as paths below a directory do.
	Part string
	// State is stored as JSON, which later versions must be able to read.
	State any
	// Content, if set, is read to its end when the original is kept.
	Content func() (io.ReadCloser, error)
}

// Saved is an [Original] from the journal.
type Saved struct {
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

// Open returns the content. It works only within [Change.Apply].
func (s Saved) Open() (io.ReadCloser, error) {
	if s.entry.File != "" {
		return s.ledger.OpenFile(s.entry.File)
	}
	content, err := s.ledger.get(journal.Contents, s.at.contentKey())
	if err == nil && s.entry.Inline && content == nil {
		err = errors.New("the saved content is missing from the state")
	}
	return io.NopCloser(bytes.NewReader(content)), err
}

func partKey(key, part string) string { return key + "\x00" + part }

func (at entryKey) contentKey() string { return string(at.table) + "\x00" + at.key }

// Originals returns what a [Reverter] must bring back, in the order of their
// parts: the state before tend's first change or, if [Run.Undoing], its last.
func (r *Run) Originals() ([]Saved, error) {
	if r.job.Undo {
		return r.ledger.savedUnder(journal.Previous, r.key)
	}
	return r.ledger.savedUnder(journal.Originals, r.key)
}

// Undoing reports whether this revert takes back a change that failed to verify.
func (r *Run) Undoing() bool { return r.job.Undo }

// OriginalOf returns the original that was saved with [Original.Of].
func (r *Run) OriginalOf(claim Thing) (saved Saved, ok bool, err error) {
	return r.ledger.saved(entryKey{journal.Originals, partKey(journalKey(claim.key()), "")})
}

// Forget drops an original from [Run.OriginalOf] that has been brought back.
// The engine forgets a resource's own.
func (r *Run) Forget(saved Saved) { saved.forget() }

// Rescue stores content that a revert is about to destroy, and says where.
func (r *Run) Rescue(name string, content io.Reader) (where string, err error) {
	return r.ledger.Rescue(name, content)
}

// saveOriginals journals the originals that are not there yet, and returns them.
func (r *Run) saveOriginals(originals []Original) (fresh []entryKey, err error) {
	if r.reverting || r.job.Undo {
		return nil, nil
	}
	gated := r.vertex.Gate != ""
	if gated {
		if err := r.stashMemo(); err != nil {
			return nil, err
		}
	}
	for _, original := range originals {
		key, shared := partKey(r.key, original.Part), original.Of != Thing{}
		if shared {
			key = partKey(journalKey(original.Of.key()), original.Part)
		}
		before := len(fresh)
		if r.vertex.Lifecycle.Backup {
			fresh, err = r.keep(fresh, entryKey{journal.Originals, key}, original, false)
		}
		if err == nil && gated && !shared {
			fresh, err = r.keep(fresh, entryKey{journal.Previous, key}, original, len(fresh) > before)
		}
		if err != nil {
			return fresh, fmt.Errorf("saving the original: %w", err)
		}
	}
	return fresh, nil
}

func (r *Run) keep(fresh []entryKey, at entryKey, original Original, first bool) ([]entryKey, error) {
	ledger := r.ledger
	if value, pending := ledger.unflushed(at.table, at.key); value != nil && pending {
		r.mustSync = true
		return fresh, nil
	}
	if known, err := ledger.get(at.table, at.key); err != nil || known != nil {
		return fresh, err
	}
	state, err := json.Marshal(original.State)
	if err != nil {
		return fresh, err
	}
	entry := savedEntry{State: state, First: first}
	var writes []journal.Write
	if original.Content != nil {
		if writes, err = r.keepContent(at, &entry, original.Content); err != nil {
			return fresh, err
		}
	}
	value, err := json.Marshal(entry)
	if err != nil {
		return fresh, err
	}
	ledger.write(append(writes, journal.Write{Table: at.table, Key: at.key, Value: value})...)
	r.mustSync = true
	if original.Of != (Thing{}) {
		return fresh, nil // others may rely on it already, so it is never discarded
	}
	return append(fresh, at), nil
}

func (r *Run) keepContent(at entryKey, entry *savedEntry, open func() (io.ReadCloser, error)) ([]journal.Write, error) {
	content, err := open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }() // it was only read
	head, err := io.ReadAll(io.LimitReader(content, maxInlineContent+1))
	if err != nil || len(head) == 0 {
		return nil, err
	}
	if entry.Inline = len(head) <= maxInlineContent; entry.Inline {
		return []journal.Write{{Table: journal.Contents, Key: at.contentKey(), Value: head}}, nil
	}
	r.Slow()
	entry.File, err = r.ledger.SaveFile(io.MultiReader(bytes.NewReader(head), content))
	return []journal.Write{{Table: journal.Files, Key: entry.File, Value: []byte{1}}}, err
}

// discard drops originals of a change that was not made. Kept, they would make a
// revert lose whatever people do to the thing before tend does change it.
func (r *Run) discard(fresh []entryKey) error {
	for _, at := range fresh {
		if err := r.ledger.forget(at); err != nil {
			return err
		}
	}
	return nil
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
	entries, err := l.list(table, partKey(key, ""))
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
	writes := []journal.Write{{Table: s.at.table, Key: s.at.key}}
	if s.entry.Inline {
		writes = append(writes, journal.Write{Table: journal.Contents, Key: s.at.contentKey()})
	}
	if s.entry.File != "" {
		writes = append(writes, journal.Write{Table: journal.Files, Key: s.entry.File})
	}
	s.ledger.write(writes...)
}
