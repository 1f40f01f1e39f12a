package engine

import (
	"bytes"
	"encoding/json"

	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
)

func (r *run) Recall(memo any) (bool, error) {
	_, value, err := r.identityJournals().holding(journal.Memos, r.key)
	if err != nil || value == nil {
		return false, err
	}
	return true, json.Unmarshal(value, memo)
}

func (r *run) Remember(memo any) error {
	return r.RememberOf(resource.Thing{}, memo)
}

// memoPart is where a thing's memo stands among its originals.
const memoPart = "\x00memo"

func (r *run) RecallOf(thing resource.Thing, memo any) (bool, error) {
	saved, ok, err := r.OriginalOf(thing, memoPart)
	if !ok {
		return false, err
	}
	return true, saved.Decode(memo)
}

func (r *run) RememberOf(thing resource.Thing, memo any) error {
	_, err := r.rememberOf(thing, memo)
	return err
}

func (r *run) rememberOf(thing resource.Thing, memo any) (restore func(), err error) {
	state, err := json.Marshal(memo)
	if err != nil || r.dry {
		return func() {}, err
	}
	if thing == (resource.Thing{}) {
		return r.identityJournals().update(entryKey{journal.Memos, r.key}, state)
	}
	at := thingEntry(thing, memoPart)
	return r.journals().update(at, savedEntry{State: state}.writeAt(at).Value)
}

// update writes only a difference.
func (all journals) update(at entryKey, value []byte) (restore func(), err error) {
	l, known, err := all.holding(at.table, at.key)
	if err != nil || bytes.Equal(known, value) {
		return func() {}, err
	}
	l.put(at.table, at.key, value)
	return func() { l.put(at.table, at.key, known) }, nil
}

// rememberAhead stores memos that must be durable before the change.
func (r *run) rememberAhead(memos []resource.Memo) (restore func(), err error) {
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
