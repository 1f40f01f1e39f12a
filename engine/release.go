package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tend/tend/engine/journal"
)

// release ends a revert. What the journal has of a thing that others still hold goes to
// them, so that the last to leave can bring it back.
func (r *Run) release() error {
	things, err := r.Things()
	for i := 0; i < len(things) && err == nil; i++ {
		err = r.releaseThing(things[i])
	}
	if err = cmp.Or(err, r.releaseParents(things)); err != nil {
		return err
	}
	if heir, held := r.identityHeir(); held {
		return r.passIdentity(heir)
	}
	touched, err := r.ledger.savedUnder(journal.Touched, r.key)
	originals, listErr := r.identityLedgers().list(journal.Originals, r.key)
	err = errors.Join(err, listErr)
	for _, saved := range slices.Concat(touched, originals) {
		err = errors.Join(err, r.drop(saved))
	}
	for _, l := range r.identityLedgers() {
		l.put(journal.Memos, r.key, nil)
	}
	return err
}

// identityHeir returns another resource that has the same identity, one of the same
// program if there is any.
func (r *Run) identityHeir() (heir Holder, ok bool) {
	if r.claims.identity == (Thing{}) {
		return heir, false
	}
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	// One that awaits its gate counts, since it may yet return.
	for _, h := range e.holders(r.claims.all[0].Thing, &node{departure: r.node.departure, undoing: true}) {
		if h.key == r.key && h.node != r.node && (!ok || h.program == r.program) {
			heir, ok = h, true
		}
	}
	return heir, ok
}

func (r *Run) passIdentity(heir Holder) error {
	to := r.ledgerOf(heir)
	if to == r.ledger {
		return nil
	}
	if memo, err := r.ledger.get(journal.Memos, r.key); err != nil {
		return err
	} else if memo != nil {
		to.put(journal.Memos, r.key, memo)
	}
	err := errors.Join(r.ledger.handOver(to, journal.Originals, r.key), r.ledger.handOver(to, journal.Touched, r.key), to.flush())
	if err == nil {
		r.ledger.put(journal.Memos, r.key, nil)
	}
	return err
}

// ledgerOf leaves what is the cluster's with the cluster.
func (r *Run) ledgerOf(heir Holder) *ledger {
	if r.ledger != r.program.ledger || heir.program.options.DryRun {
		return r.ledger
	}
	return heir.program.ledger
}

func (r *Run) releaseThing(thing Thing) error {
	left, err := r.hasOriginals(thing)
	if err != nil {
		return err
	}
	heirs := r.heirsOf(thing, left)
	if !left && len(heirs) == 0 {
		return r.ForgetMemoOf(thing)
	}
	for _, heir := range heirs {
		if at := touchEntry(heir.key, thing); left && heir.key != thing.key() {
			r.ledgerOf(heir).put(at.table, at.key, emptyEntry)
		}
	}
	if len(heirs) == 0 || slices.ContainsFunc(heirs, func(h Holder) bool { return h.program == r.program }) {
		return nil
	}
	return r.ledger.handOver(r.ledgerOf(heirs[0]), journal.Things, journalKey(thing.key()))
}

// heirsOf returns one holder of a thing, since any other finds it by its own claim. If it
// has originals, the trees around it are heirs too, or else the nearest owner above it.
func (r *Run) heirsOf(thing Thing, hasOriginals bool) (heirs []Holder) {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, h := range e.holders(thing, r.node) {
		if h.Claims[0].Part != PartUse && (heirs == nil || h.program == r.program) {
			heirs = []Holder{h}
		}
	}
	if hasOriginals {
		heirs = append(heirs, e.treesAround(thing, r.node)...)
	}
	for dir, more := thing.parent(); more && hasOriginals && len(heirs) == 0; dir, more = dir.parent() {
		heirs = slices.DeleteFunc(e.holders(dir, r.node), func(h Holder) bool { return !h.Owner })
	}
	if hasOriginals && len(heirs) == 0 && !thing.IsPath() {
		return r.successors()
	}
	return heirs
}

// successors returns one holder of something that the resource owns. That takes over what it
// changed and no longer claims, such as a name that has left its list.
func (r *Run) successors() []Holder {
	for _, thing := range r.claims.ownedThings() {
		for _, h := range r.program.engine.holders(thing, r.node) {
			if h.Owner {
				return []Holder{h}
			}
		}
	}
	return nil
}

func (e *Engine) treesAround(thing Thing, except *node) (trees []Holder) {
	for more := thing.IsPath(); more; thing, more = thing.parent() {
		trees = append(trees, slices.DeleteFunc(e.holders(thing, except), func(h Holder) bool { return !h.Holds(PartTree) })...)
	}
	return trees
}

// releaseParents passes on the originals of the directories that were made above some paths.
func (r *Run) releaseParents(things []Thing) error {
	seen := make(map[Thing]bool, len(things))
	for _, thing := range things {
		seen[thing] = true
	}
	for _, thing := range things {
		for dir, more := thing.parent(); more && !seen[dir]; dir, more = dir.parent() {
			seen[dir] = true
			if left, err := r.hasOriginals(dir); err != nil {
				return err
			} else if !left {
				break
			}
			if err := cmp.Or(r.releaseThing(dir), r.leaveToOthersBelow(dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveToOthersBelow moves the originals of a directory to another program that has
// something in it, since this one may go before that does.
func (r *Run) leaveToOthersBelow(dir Thing) error {
	if r.peers == nil {
		return nil
	}
	heir, ok := r.heirBelow(dir)
	if !ok {
		return nil
	}
	return r.ledger.handOver(r.ledgerOf(heir), journal.Things, journalKey(dir.key()))
}

func (r *Run) heirBelow(dir Thing) (Holder, bool) {
	e := r.program.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.programs {
		if p == r.program {
			continue
		}
		if heir, ok := p.holderBelow(dir, r.node, Leaving); ok {
			return heir, true
		}
	}
	return Holder{}, false
}

// handOver moves the entries of a key to another journal, which keeps any that it has.
func (l *ledger) handOver(to *ledger, table journal.Table, key string) error {
	all, err := l.savedUnder(table, key)
	for i := 0; i < len(all) && err == nil && to != l; i++ {
		var known bool
		if _, known, err = to.saved(all[i].at); known {
			all[i].forget()
		} else if err == nil {
			err = all[i].moveTo(to, all[i].at)
		}
	}
	return err
}

// forgetIdentity is for the last of several with one identity to be accepted by its gate,
// to which the others have left what the journal has.
func (p *Program) forgetIdentity(d *departure) error {
	key := d.identity()
	if d.claims.identity == (Thing{}) || !p.sharesRecords {
		return nil
	}
	if slices.ContainsFunc(p.engine.holders(d.claims.all[0].Thing, &node{departure: d, undoing: true}), func(h Holder) bool { return h.key == key }) {
		return nil
	}
	p.ledger.put(journal.Memos, key, nil)
	return errors.Join(p.ledger.forgetUnder(journal.Touched, key), p.ledger.forgetUnder(journal.Originals, key))
}
