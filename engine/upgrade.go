package engine

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tend/tend/engine/journal"
)

// Upgrade lets a kind rewrite what a journal of format 1 holds, where each resource had
// originals of its own. What it writes becomes durable all at once.
type Upgrade struct {
	program *Program
	ledger  *ledger
}

// Former is what such a journal has under one key.
type Former struct {
	Key Thing
	// Resource is nil if there is no record.
	Resource            Resource
	Originals, Previous []Saved
	Memo                json.RawMessage

	key string
}

// upgrade finds nothing to do in a journal that has been through it.
func (p *Program) upgrade(l *ledger) error {
	for _, id := range slices.Sorted(maps.Keys(p.engine.kinds)) {
		if kind := p.engine.kinds[id]; kind.Upgrade != nil {
			if err := kind.Upgrade(&Upgrade{p, l}); err != nil {
				return errors.Join(errors.New("the state of an earlier tend cannot be upgraded"), err)
			}
		}
	}
	return nil
}

// Formers returns what is stored under the keys of one space of things.
func (u *Upgrade) Formers(space string) (formers []Former, err error) {
	keys := map[string]bool{}
	for _, table := range []journal.Table{journal.Originals, journal.Memos} {
		err = errors.Join(err, u.ledger.Scan(table, space+"=", func(key string, _ []byte) error {
			key, _, _ = strings.Cut(key, "\x00")
			keys[key] = true
			return nil
		}))
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		former, failure := u.former(key)
		formers, err = append(formers, former), errors.Join(err, failure)
	}
	return formers, err
}

// FormersByAddress returns what is stored of the resources of a kind that have a memo, and
// whose identity is their address. They have no Key.
func (u *Upgrade) FormersByAddress(kind string) (formers []Former, err error) {
	var keys []string
	err = u.ledger.Scan(journal.Memos, "", func(key string, _ []byte) error {
		if strings.HasPrefix(key, kind+".") || strings.HasPrefix(key, "module.") && strings.Contains(key, "."+kind+".") {
			keys = append(keys, key)
		}
		return nil
	})
	for _, key := range keys {
		r, missing := u.program.readRecord(key)
		if missing != nil || r.Kind != kind {
			continue
		}
		former, failure := u.former(key)
		former.Key = Thing{}
		formers, err = append(formers, former), errors.Join(err, failure)
	}
	return formers, err
}

func (u *Upgrade) former(key string) (f Former, err error) {
	f.Key, f.key = thingOf(key), key
	if r, missing := u.program.readRecord(key); missing == nil { // the cluster's journal has no records
		f.Resource = r.vertex(u.program.engine.kinds).Resource
	}
	var failures [3]error
	f.Originals, failures[0] = u.ledger.savedUnder(journal.Originals, key)
	f.Previous, failures[1] = u.ledger.savedUnder(journal.Previous, key)
	f.Previous = slices.DeleteFunc(f.Previous, func(s Saved) bool { return strings.HasPrefix(s.Part, ofThing) || strings.HasPrefix(s.Part, dropped) })
	f.Memo, failures[2] = u.ledger.get(journal.Memos, key)
	return f, errors.Join(failures[:]...)
}

// Move makes one of a former's originals or previous states that of a thing, in place
// of any that this has. Without [Original.Content] it keeps its own.
func (u *Upgrade) Move(f Former, saved Saved, as Original) (err error) {
	at := thingEntry(as.Of, as.Part)
	if saved.at.table == journal.Previous {
		at = previousEntry(f.key, as.Of, as.Part)
	}
	if err := u.ledger.forget(at); err != nil {
		return err
	}
	if as.Content != nil && (!u.ledger.dry || !saved.IsLarge()) {
		defer saved.forget()
		return u.ledger.save(at, as, saved.entry.First, func() {})
	}
	if saved.entry.State, err = json.Marshal(as.State); err != nil {
		return err
	}
	return saved.moveTo(u.ledger, at)
}

// Preserve saves the original of a thing that has none.
func (u *Upgrade) Preserve(original Original) error {
	at := thingEntry(original.Of, original.Part)
	if _, known, err := u.ledger.saved(at); known || err != nil {
		return err
	}
	return u.ledger.save(at, original, false, func() {})
}

// Drop forgets one.
func (u *Upgrade) Drop(saved Saved) { saved.forget() }

// Touch notes that a former has changed a thing.
func (u *Upgrade) Touch(f Former, thing Thing) {
	if at := touchEntry(f.key, thing); thing != f.Key {
		u.ledger.put(at.table, at.key, emptyEntry)
	}
}

// Remember is [Run.RememberOf].
func (u *Upgrade) Remember(thing Thing, memo any) error {
	return u.ledger.save(thingEntry(thing, memoPart), Original{State: memo}, false, nil)
}

// SetMemo replaces a former's own memo, or drops it for nil.
func (u *Upgrade) SetMemo(f Former, memo json.RawMessage) {
	u.ledger.put(journal.Memos, f.key, memo)
	if stashed, _ := u.ledger.get(journal.Previous, f.key); stashed != nil && memo == nil {
		u.ledger.put(journal.Previous, f.key, noMemo)
	}
}
