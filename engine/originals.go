package engine

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tend/tend/engine/journal"
)

// A thing has one original for each of its parts, whichever resources change it. It is
// in the journal of the program that changed it first, and moves to another's when that
// program lets go of the thing. So a run reads the journals of all programs as one.

// Original describes something as it is just before a change. The engine keeps
// only the first that it is given for each Of and Part.
type Original struct {
	// Of is the thing that it belongs to, and stays with until a resource forgets it. If
	// it is zero, that is the resource's identity, and the last revert forgets it.
	Of Thing
	// Part tells the originals of one thing apart.
	Part string
	// State is stored as JSON, which later versions must be able to read.
	State any
	// Content, if set, is read to its end when the original is kept.
	Content func() (io.ReadCloser, error)
	// Shared marks one that others may rely on at once, such as that of a missing
	// parent directory. It stays even if this change is not made, or is undone.
	Shared bool
	// Passing marks a state that is no original, and is kept only for an undo.
	Passing bool
}

// Originals returns what a [Reverter] must bring back, in the order of things and
// parts: the state before tend's first change or, if [Run.Undoing], its last. That
// includes all originals of each thing that the resource has claimed or changed.
func (r *Run) Originals() ([]Saved, error) {
	if r.job.Undo {
		return r.previousStates()
	}
	all, err := r.identityLedgers().list(journal.Originals, r.key)
	things, thingsErr := r.Things()
	for _, thing := range things {
		more, failure := r.OriginalsOf(thing)
		all, err = append(all, more...), errors.Join(err, failure)
	}
	return all, errors.Join(err, thingsErr)
}

// Things returns those that the resource claims, has changed, or has taken over.
func (r *Run) Things() ([]Thing, error) {
	touched, err := r.ledger.savedUnder(journal.Touched, r.key)
	things := slices.Concat(r.claims.subjects(), r.plannedInheritance())
	if r.claims.identity != (Thing{}) {
		things = append(things, r.claims.identity)
	}
	for _, entry := range touched {
		things = append(things, thingOf(entry.Part))
	}
	slices.SortFunc(things, Thing.compare)
	return slices.Compact(things), err
}

// Undoing reports whether this revert takes back a change that failed to verify.
func (r *Run) Undoing() bool { return r.job.Undo }

// OriginalsOf returns the originals that were saved with [Original.Of].
func (r *Run) OriginalsOf(thing Thing) ([]Saved, error) {
	all, err := r.ledgers().list(journal.Things, journalKey(thing.key()))
	all = slices.DeleteFunc(all, func(s Saved) bool { return s.Part == memoPart })
	for i := range all {
		all[i].Of = thing
	}
	return all, err
}

// OriginalOf returns one of them.
func (r *Run) OriginalOf(thing Thing, part string) (saved Saved, ok bool, err error) {
	saved, ok, err = r.ledgers().find(thingEntry(thing, part))
	saved.Of = thing
	return saved, ok, err
}

func thingEntry(thing Thing, part string) entryKey {
	return entryKey{journal.Things, partKey(journalKey(thing.key()), journalKey(part))}
}

// Preserve keeps an original at once, unless there is one. It is for what a change
// learns only as it is applied, and is durable after [Run.Sync].
func (r *Run) Preserve(original Original) error {
	if r.dry || !r.vertex.Lifecycle.Backup {
		return nil
	}
	_, err := r.keepOriginal(original)
	return err
}

// Forget drops an original of a thing that has been brought back, or has no more use.
// With the last goes what was remembered of the thing.
func (r *Run) Forget(saved Saved) error {
	if r.dry {
		return nil
	}
	if err := r.drop(saved); err != nil {
		return err
	}
	left, err := r.hasOriginals(saved.Of)
	if err != nil || left {
		return err
	}
	return r.ForgetMemoOf(saved.Of)
}

func (r *Run) hasOriginals(thing Thing) (bool, error) {
	for _, l := range r.ledgers() {
		if has, err := l.hasPart(journal.Things, journalKey(thing.key()), memoPart); has || err != nil {
			return has, err
		}
	}
	return false, nil
}

// ForgetMemoOf drops what was remembered of a thing that has no original.
func (r *Run) ForgetMemoOf(thing Thing) error {
	for _, l := range r.ledgers() {
		if err := l.forget(thingEntry(thing, memoPart)); err != nil {
			return err
		}
	}
	return r.drop(Saved{at: r.touchEntry(thing), ledger: r.ledger})
}

// Rescue stores content that a change is about to destroy, and says where.
func (r *Run) Rescue(name string, content io.Reader) (where string, err error) {
	return r.ledger.Rescue(name, content)
}

// KeepsOriginals is false if the lifecycle asks for no backup.
func (r *Run) KeepsOriginals() bool { return r.vertex.Lifecycle.Backup }

// saveOriginals journals the originals that are not there yet, and returns them. Of a
// revert it keeps only what an undo would need.
func (r *Run) saveOriginals(originals []Original) (fresh []entryKey, err error) {
	if r.job.Undo {
		return nil, nil
	}
	for _, original := range originals {
		var first, previous []entryKey
		if !r.reverting && !original.Shared {
			err = r.noteTouch(original.Of)
		}
		if err == nil && r.vertex.Lifecycle.Backup && !r.reverting && !original.Passing {
			first, err = r.keepOriginal(original)
		}
		if err == nil && r.gated && !original.Shared {
			previous, err = r.keep(ledgers{r.ledger}, r.previousEntry(original), original, first != nil)
		}
		if !original.Shared {
			fresh = slices.Concat(fresh, first, previous)
		}
		if err != nil {
			return fresh, fmt.Errorf("saving the original: %w", err)
		}
	}
	return fresh, nil
}

func (r *Run) keepOriginal(original Original) (fresh []entryKey, err error) {
	if original.Of == (Thing{}) {
		return r.keep(r.identityLedgers(), entryKey{journal.Originals, partKey(r.key, original.Part)}, original, false)
	}
	return r.keep(r.ledgers(), thingEntry(original.Of, original.Part), original, false)
}

func (r *Run) touchEntry(thing Thing) entryKey { return touchEntry(r.key, thing) }

func touchEntry(key string, thing Thing) entryKey {
	return entryKey{journal.Touched, partKey(key, thing.key())}
}

// TouchedBy reports whether another resource has changed a thing that is not its identity,
// or has taken it over.
func (r *Run) TouchedBy(other Holder, thing Thing) (bool, error) {
	at := touchEntry(other.key, thing)
	value, err := other.program.ledger.get(at.table, at.key)
	return value != nil, err
}

// Touched is [Run.TouchedBy] for the resource itself.
func (r *Run) Touched(thing Thing) (bool, error) {
	return r.TouchedBy(Holder{program: r.program, key: r.key}, thing)
}

var emptyEntry = []byte("{}")

// noteTouch lets the resource's revert find a thing that is not its identity.
func (r *Run) noteTouch(thing Thing) error {
	if thing == r.claims.identity || thing == (Thing{}) {
		return nil
	}
	at := r.touchEntry(thing)
	known, err := r.ledger.get(at.table, at.key)
	if err == nil && known == nil {
		r.ledger.put(at.table, at.key, emptyEntry)
		r.mustSync = true
	}
	return err
}

// keep saves an entry in the run's own journal, unless one of the journals has it.
func (r *Run) keep(in ledgers, at entryKey, original Original, first bool) (fresh []entryKey, err error) {
	if known, ok, err := in.find(at); ok || err != nil {
		r.mustSync = r.mustSync || ok && known.isPending()
		return nil, err
	}
	if err := r.ledger.save(at, original, first, r.Slow); err != nil {
		return nil, err
	}
	r.mustSync = true
	return []entryKey{at}, nil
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

// ledgers returns the journals that may know of a thing, the run's own first.
func (r *Run) ledgers() ledgers {
	if r.ledger != r.program.ledger || r.peers == nil {
		return ledgers{r.ledger}
	}
	return append(ledgers{r.ledger}, r.peers...)
}

// identityLedgers returns those that may know of the resource's identity. An address
// means nothing to another program.
func (r *Run) identityLedgers() ledgers {
	if r.claims.identity == (Thing{}) {
		return ledgers{r.ledger}
	}
	return r.ledgers()
}
