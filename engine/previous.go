package engine

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/engine/journal"
)

// Until its gates have accepted a change, the journal holds all that an undo needs, under
// the key of the resource's record: the bare key has the memo, and the parts these.
const (
	// ofThing starts the part of a previous state that has an [Original.Of].
	ofThing = "\x00"
	// dropped starts the part of an entry that the change has forgotten.
	dropped = "\x01"
)

func (r *Run) previousEntry(original Original) entryKey {
	return previousEntry(r.record, original.Of, original.Part)
}

func previousEntry(record string, of Thing, part string) entryKey {
	if of != (Thing{}) {
		part = ofThing + partKey(of.key(), part)
	}
	return entryKey{journal.Previous, partKey(record, part)}
}

func (r *Run) previousStates() ([]Saved, error) {
	all, err := r.ledger.savedUnder(journal.Previous, r.record)
	all = slices.DeleteFunc(all, func(s Saved) bool { return strings.HasPrefix(s.Part, dropped) })
	for i, saved := range all {
		if rest, ok := strings.CutPrefix(saved.Part, ofThing); ok {
			key, part, _ := strings.Cut(rest, "\x00")
			all[i].Of, all[i].Part = thingOf(key), part
		}
	}
	return all, err
}

// drop forgets an entry, in a way that an undo can take back.
func (r *Run) drop(saved Saved) (err error) {
	saved, ok, err := saved.ledger.saved(saved.at) // another may have been quicker
	if !ok {
		return err
	}
	at := entryKey{journal.Previous, partKey(r.record, dropped+saved.at.contentKey())}
	if _, logged, err := r.ledger.saved(at); err != nil {
		return err
	} else if r.gated && !r.job.Undo && !logged {
		return saved.moveTo(r.ledger, at)
	}
	saved.forget()
	return nil
}

// beginTrial comes before a run's first write. An undo goes back to the state before
// this change, and to no older one.
func (r *Run) beginTrial() error {
	if !r.gated || r.dry || r.job.Undo || r.onTrial {
		return nil
	}
	r.onTrial = true
	if !r.job.Untold {
		if err := r.ledger.forgetPrevious(r.record); err != nil {
			return err
		}
	}
	return r.stashMemo()
}

var noMemo = []byte("null")

func (r *Run) stashMemo() error {
	if stashed, err := r.ledger.get(journal.Previous, r.record); err != nil || stashed != nil {
		return err
	}
	memo, err := r.ledger.get(journal.Memos, r.key)
	if memo == nil {
		memo = noMemo
	}
	if err == nil {
		r.ledger.put(journal.Previous, r.record, memo)
	}
	return err
}

// restoreJournal completes an undo: it brings back what the change has forgotten, and
// forgets the originals of changes that have now never happened.
func (r *Run) restoreJournal() error {
	if err := errors.Join(r.reinstateDropped(), r.forgetFirstOriginals()); err != nil {
		return err
	}
	memo, err := r.ledger.get(journal.Previous, r.record)
	if err != nil {
		return err
	}
	if bytes.Equal(memo, noMemo) {
		r.ledger.put(journal.Memos, r.key, nil)
	} else if memo != nil {
		r.ledger.put(journal.Memos, r.key, memo)
	}
	return r.ledger.forgetPrevious(r.record)
}

func (r *Run) reinstateDropped() error {
	all, err := r.ledger.savedUnder(journal.Previous, r.record)
	for i := 0; i < len(all) && err == nil; i++ {
		if rest, ok := strings.CutPrefix(all[i].Part, dropped); ok {
			table, key, _ := strings.Cut(rest, "\x00")
			at := entryKey{journal.Table(table), key}
			err = errors.Join(r.ledger.forget(at), all[i].moveTo(r.ledger, at))
		}
	}
	return err
}

func (r *Run) forgetFirstOriginals() error {
	previous, err := r.previousStates()
	for i := 0; i < len(previous) && err == nil; i++ {
		switch saved := previous[i]; {
		case !saved.entry.First:
		case saved.Of == Thing{}:
			err = r.ledger.forget(entryKey{journal.Originals, partKey(r.key, saved.Part)})
		default:
			var original Saved
			var ok bool
			if original, ok, err = r.OriginalOf(saved.Of, saved.Part); ok {
				err = r.Forget(original)
			}
		}
	}
	return err
}

func (l *ledger) forgetPrevious(record string) error {
	l.put(journal.Previous, record, nil)
	return l.forgetUnder(journal.Previous, record)
}
