package engine

import (
	"bytes"
	"encoding/json"

	"github.com/tend/tend/engine/journal"
)

// Recall reads what was last given to [Run.Remember] for the resource's identity, in
// this process or an earlier one, and reports whether there was anything.
func (r *Run) Recall(memo any) (bool, error) {
	_, value, err := r.identityLedgers().holding(journal.Memos, r.key)
	if err != nil || value == nil {
		return false, err
	}
	return true, json.Unmarshal(value, memo)
}

// Remember stores a small value as JSON, which later versions must be able to
// read. A dry run stores nothing.
func (r *Run) Remember(memo any) error {
	return r.RememberOf(Thing{}, memo)
}

// memoPart is where a thing's memo stands among its originals.
const memoPart = "\x00memo"

// RecallOf is [Run.Recall] for what any resource has remembered of a thing.
func (r *Run) RecallOf(thing Thing, memo any) (bool, error) {
	saved, ok, err := r.OriginalOf(thing, memoPart)
	if !ok {
		return false, err
	}
	return true, saved.Decode(memo)
}

// RememberOf is [Run.Remember] for a thing. It lasts as long as that has an original.
func (r *Run) RememberOf(thing Thing, memo any) error {
	_, err := r.rememberOf(thing, memo)
	return err
}

func (r *Run) rememberOf(thing Thing, memo any) (restore func(), err error) {
	state, err := json.Marshal(memo)
	if err != nil || r.dry {
		return func() {}, err
	}
	if thing == (Thing{}) {
		return r.identityLedgers().update(entryKey{journal.Memos, r.key}, state)
	}
	at := thingEntry(thing, memoPart)
	return r.ledgers().update(at, savedEntry{State: state}.writeAt(at).Value)
}

// update writes only a difference.
func (all ledgers) update(at entryKey, value []byte) (restore func(), err error) {
	l, known, err := all.holding(at.table, at.key)
	if err != nil || bytes.Equal(known, value) {
		return func() {}, err
	}
	l.put(at.table, at.key, value)
	return func() { l.put(at.table, at.key, known) }, nil
}

// Memo is what is to be remembered of a thing, or with none, of the resource's identity.
type Memo struct {
	Of    Thing
	State any
}

// rememberAhead stores memos that must be durable before the change.
func (r *Run) rememberAhead(memos []Memo) (restore func(), err error) {
	var undos []func()
	for i := 0; i < len(memos) && err == nil; i++ {
		var undo func()
		undo, err = r.rememberOf(memos[i].Of, memos[i].State)
		undos, r.mustSync = append(undos, undo), true
	}
	return func() {
		for _, undo := range undos {
			undo()
		}
	}, err
}

// Dry reports whether the run only looks, so that not even a cache may be renewed.
func (r *Run) Dry() bool { return r.dry }
