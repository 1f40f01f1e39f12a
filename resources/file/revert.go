package file

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
)

// A reversion plans the return of the originals that a resource gives up.
type reversion struct {
	*plan
	turn linesTurn
	// gone holds the paths that will be removed, and directories those that will
	// be directories.
	gone, directories map[string]bool
	// needed holds the directories into which something returns.
	needed   map[string]bool
	stranded []stranded
	// settled are the restorations that will be done.
	settled []*restoration
	// firstNames has, for an undo, a place to link to for each inode of before.
	firstNames map[string]place
}

// linesTurn says how far a resource has come with lines of its file.
type linesTurn struct {
	// edits says that it has lines, and ends that it was the last to put any back.
	edits, ends bool
	// undoes says that an undo has come to the file's originals.
	undoes bool
}

// stranded is an original that cannot return.
type stranded struct {
	*restoration
	reason string
}

func revert(j job) error { return j.revertEntries(linesTurn{}, (*reversion).gather) }

func (j job) revertEntries(turn linesTurn, gather func(*reversion) ([]*restoration, error)) error {
	j.path = cmp.Or(j.run.Neighbours().Path(), j.path)
	var above *restoration
	err := retryIfDisturbed(func() error {
		r := &reversion{plan: &plan{job: j}, turn: turn, gone: map[string]bool{}, directories: map[string]bool{}, needed: map[string]bool{}}
		restorations, err := gather(r)
		if err != nil {
			return err
		}
		if err := r.describe(restorations); err != nil {
			return err
		}
		if err := r.carryOut(); err != nil {
			return err
		}
		above, err = r.orphanAbove(restorations)
		return err
	})
	if err != nil || above == nil {
		return err
	}
	return j.revertEntries(linesTurn{}, func(*reversion) ([]*restoration, error) { return []*restoration{above}, nil })
}

// orphanAbove returns an original that has had to wait for its directory to be empty.
func (r *reversion) orphanAbove(done []*restoration) (*restoration, error) {
	if r.run.Info().Dry || r.run.Cause().Undoing {
		return nil, nil
	}
	start := place{root: r.path}
	if len(done) > 0 && isWithin(r.path, done[0].at.String()) {
		start.root = done[0].at.String()
	}
	for dir := start.parent(); dir.root != "/"; dir = dir.parent() {
		found, err := dir.inspect()
		if err != nil || found.exists() && found.kind != directoryKind {
			return nil, err
		}
		if !found.exists() {
			continue
		}
		one, err := r.restorationAt(dir)
		if err != nil || one.whole == nil || one.whole.Type == directoryKind || r.isHeld(dir) || !found.isEmpty() {
			return nil, err
		}
		return one, r.limit(one)
	}
	return nil, nil
}

// describe plans removals from the leaves up, and then the rest from the top down.
func (r *reversion) describe(restorations []*restoration) error {
	slices.SortFunc(restorations, func(a, b *restoration) int { return strings.Compare(a.at.String(), b.at.String()) })
	err := r.findKeptInodes(restorations)
	if err != nil {
		return err
	}
	for _, one := range slices.Backward(restorations) {
		if err := r.clear(one); err != nil {
			return err
		}
	}
	for _, one := range restorations {
		if !one.removes() {
			if err := r.restore(one); err != nil {
				return err
			}
		}
	}
	r.steps = hardLinksLast(r.steps)
	return nil
}

// clear plans the removal of what a killed run left, and of what was not there before.
func (r *reversion) clear(one *restoration) error {
	if err := r.visit(); err != nil {
		return err
	}
	leftover, err := r.temporary(one.at).inspect()
	if err != nil {
		return err
	}
	if leftover.exists() && (one.entry != nil || !one.shared) {
		r.gone[leftover.at.String()] = true
		r.steps = append(r.steps, &step{have: leftover, want: absence(), rewrites: true})
	}
	if one.entry == nil {
		return nil
	}
	if !one.removes() {
		for at := (place{root: one.at.String()}); at.root != "/"; at = at.parent() {
			r.needed[at.parent().root] = true
		}
		return nil
	}
	have, err := one.at.inspect()
	if err != nil {
		return err
	}
	r.gone[one.at.String()], err = r.put(one, have, absence())
	return err
}

func (r *reversion) restore(one *restoration) error {
	have, err := one.at.inspect()
	if err != nil {
		return err
	}
	if r.wasPurged(one) && (have.kind == fileKind || have.kind == linkKind) {
		r.stranded = append(r.stranded, stranded{one, "it was purged, and something else has taken its place"})
		return nil
	}
	planned, err := r.put(one, have, r.withHardLinks(one, have))
	r.directories[one.at.String()] = planned && one.goalFor(have).kind == directoryKind
	return err
}

// wasPurged reports whether the last thing that tend did below a directory was to
// leave no file or link at a place.
func (r *reversion) wasPurged(one *restoration) bool {
	return one.entry != nil && !one.at.isRoot() && one.last.Rewritten && one.last.SHA256 == ""
}

// put plans a step, unless something that is not tend's is in the way.
func (r *reversion) put(one *restoration, have entry, want goal) (planned bool, err error) {
	var reason string
	switch {
	case have.kind == want.kind:
	case have.exists():
		reason, err = r.whyItStays(have)
	default:
		reason, err = r.whyNoRoom(have.at)
	}
	if err != nil {
		return false, err
	}
	if reason != "" {
		if !r.waitsForOthers(one) {
			r.stranded = append(r.stranded, stranded{one, reason})
		}
		return false, nil
	}
	r.settled = append(r.settled, one)
	return true, r.add(have, want)
}

// waitsForOthers reports whether what is in the way of an original is another resource's,
// so that the last of those brings it back.
func (r *reversion) waitsForOthers(one *restoration) bool {
	if r.run.Cause().Undoing {
		return false
	}
	mounted, _ := one.at.isMountPoint() // if that fails, so has the restoration
	if mounted && (r.turn.edits && one.removes() || len(r.run.Neighbours().Holders(mountAt(one.at.String()))) > 0) {
		return true // the mount removes it
	}
	if slices.ContainsFunc(r.treesOver(one.at, r.holdersOf(one.at)), otherTree.mayTakeOver) {
		return true
	}
	for at := (place{root: one.at.String()}); at.root != "/"; at = at.parent() {
		found, err := at.inspect()
		itself := at.root == one.at.String()
		if err == nil && (found.kind != directoryKind || itself) && r.isHeld(at) {
			return true
		}
		if found.exists() {
			return itself && (r.run.Neighbours().HeldBelow(at.thing(), resource.Leaving) || r.holdsOthersWork(found))
		}
	}
	return false
}

// holdsOthersWork reports whether a directory has an entry that another revert may take out.
func (r *reversion) holdsOthersWork(dir entry) bool {
	children, _ := dir.children() // if it cannot be read, no other revert gets further
	return slices.ContainsFunc(children, func(child entry) bool {
		path := child.at.String()
		was, _ := r.wholeOriginalOf(child.at)
		return was != nil && was.Type == absentKind && !r.gone[path] && !slices.ContainsFunc(r.stranded, func(s stranded) bool { return s.at.String() == path })
	})
}

func (r *reversion) whyItStays(have entry) (reason string, err error) {
	if have.kind.isSpecial() {
		own, err := r.isOwnWork(have)
		if own || err != nil {
			return "", err
		}
		return "it is now a " + string(have.kind), nil
	}
	if mounted, err := have.at.isMountPoint(); mounted || err != nil {
		return "it is a mount point", err
	}
	children, err := have.children()
	stays := func(child entry) bool {
		return !r.gone[child.at.String()] && !r.run.Neighbours().WouldBeGone(child.at.thing())
	}
	if have.kind == directoryKind && (r.needed[have.at.String()] || slices.ContainsFunc(children, stays)) {
		return "it is a directory that is not empty", err
	}
	return "", err
}

func (r *reversion) whyNoRoom(at place) (reason string, err error) {
	if r.directories[at.parent().String()] {
		return "", nil
	}
	if at.isRoot() {
		if _, blocked := r.missingAbove(at); blocked != nil {
			return "its directory is gone", nil
		}
		return "", nil
	}
	if parent, err := at.parent().inspect(); err != nil || parent.kind != directoryKind {
		return "its directory is gone", err
	}
	return "", nil
}

// carryOut makes the change of a revert, and loses no content on the way.
func (r *reversion) carryOut() error {
	made, err := r.parentsToRemove()
	if err != nil {
		return err
	}
	missing, err := r.missingParents(r.steps)
	if err != nil {
		return err
	}
	if len(r.steps) > 0 || len(made) > 0 || slices.ContainsFunc(r.stranded, stranded.hasContent) {
		err = r.changeInTurn(r.steps, resource.Change{
			Diff: diffsOf(r.steps), Paths: append(pathsOf(missing, r.steps), pathsOfChains(made)...), Replaced: replacedBy(r.steps), Removed: r.removed(made),
			Originals: r.previousStates(made), Interim: interim(r.steps), Apply: func() error { return r.apply(missing, made) },
		})
	} else {
		err = r.settle()
	}
	if err != nil {
		return err
	}
	for _, lost := range r.stranded {
		r.run.Warn("%s is left as it is, since %s", lost.at, lost.reason)
	}
	if r.unstuck != nil {
		r.run.Warn("%v", r.unstuck)
	}
	return nil
}

func (s stranded) hasContent() bool { return s.entry != nil && s.entry.content != nil }

// previousStates are what an undo of the revert would need.
func (r *reversion) previousStates(made [][]place) (all []resource.Original) {
	for _, dir := range slices.Concat(made...) {
		if have, err := dir.inspect(); err == nil && have.exists() {
			last, _ := r.recall(dir) // without it, the directory is only not known for tend's
			all = append(all, r.wholeOriginal(&step{have: have, last: last}))
		}
	}
	for _, s := range r.steps {
		switch {
		case isTemporary(s.have.at.name()):
		case r.turn.edits && s.keepsKind() && (s.last.OnlyLines || !s.rewrites): // each resource with lines brings back its own
			all = append(all, attributeOriginals(s, nil)...)
		case s.rewrites:
			all = append(all, r.wholeOriginal(s))
		default:
			all = append(all, attributeOriginals(s, nil)...)
		}
	}
	for i := range all {
		all[i].Passing = true
	}
	return all
}

// parentsToRemove returns the parents that tend made and that may become empty,
// as one chain for each root.
func (r *reversion) parentsToRemove() (chains [][]place, err error) {
	roots := map[string]bool{r.path: true}
	for _, one := range r.settled {
		roots[one.at.root] = true
	}
	for root := range roots {
		chain, err := r.madeParents(place{root: root})
		if err != nil {
			return nil, err
		}
		if len(chain) > 0 && (r.gone[root] || isEmpty(chain[0])) {
			chains = append(chains, chain)
		}
	}
	return chains, nil
}

// removed returns the paths that go, or may.
func (r *reversion) removed(made [][]place) []string {
	paths := pathsOfChains(made)
	for _, s := range r.steps {
		if s.want.kind == absentKind {
			paths = append(paths, s.have.at.String())
		}
	}
	return paths
}

func pathsOfChains(chains [][]place) (paths []string) {
	for _, chain := range chains {
		for _, dir := range chain {
			paths = append(paths, dir.root)
		}
	}
	return paths
}

func (r *reversion) apply(missing []parent, made [][]place) error {
	if err := cmp.Or(r.rescueAll(), r.saveReturned()); err != nil {
		return resource.Untouched(err)
	}
	w := &writer{plan: r.plan}
	err := w.perform(missing, r.steps)
	for i := 0; i < len(made) && err == nil; i++ {
		err = w.removeParents(made[i])
	}
	if err := w.finish(err); err != nil {
		return err
	}
	return r.settle()
}

// saveReturned comes before a revert is undone. Another may since have dropped the whole
// original, with the attributes that had returned.
func (r *reversion) saveReturned() error {
	if !r.run.Cause().Undoing || !r.run.Cause().Reverting {
		return nil
	}
	for _, s := range r.steps {
		whole, err := r.wholeOriginalOf(s.have.at)
		if whole == nil && !s.rewrites {
			for _, original := range attributeOriginals(s, nil) {
				err = errors.Join(err, r.run.Backups().Preserve(original))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// confirmOriginals finds out another revert that has been quicker.
func (r *reversion) confirmOriginals() error {
	for _, one := range r.settled {
		if one.entry == nil || r.run.Cause().Undoing {
			continue
		}
		if _, saved, err := r.run.Backups().OriginalOf(one.thing, wholePart); err != nil || !saved {
			return cmp.Or(err, resource.ErrForgotten)
		}
	}
	return nil
}

func (r *reversion) rescueAll() error {
	if err := r.confirmOriginals(); err != nil {
		return err
	}
	for _, s := range r.steps {
		if err := r.rescueEdits(s); err != nil {
			return err
		}
	}
	for _, lost := range r.stranded {
		if lost.hasContent() {
			if err := r.rescue(lost.at, lost.entry.content, "the original of %s cannot be put back, and is saved as %s"); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle brings the journal up to date with what has returned.
func (r *reversion) settle() (err error) {
	if r.run.Info().Dry {
		return nil
	}
	for _, one := range r.settled {
		err = errors.Join(err, r.settleOne(one))
	}
	for _, s := range r.steps {
		if s.private && !r.run.Cause().Undoing {
			err = errors.Join(err, r.forgetAll(s.have.at))
		}
	}
	for _, lost := range r.stranded {
		if !r.run.Cause().Undoing {
			err = errors.Join(err, r.forgetAll(place{root: lost.thing.Name}))
		}
	}
	return err
}
