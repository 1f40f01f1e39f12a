package file

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/links"
)

// A restoration is what is to return at one path: each part that no other resource holds.
type restoration struct {
	thing resource.Thing
	at    place
	// whole is nil if tend changed only attributes. singles are those that were saved alone.
	whole   *savedOriginal
	singles [len(attributeNames)]*savedOriginal
	last    memo

	// entry is the goal for the kind and the content, or nil if those stay.
	entry *goal
	// keeps says which attributes stay.
	keeps [len(attributeNames)]bool
	// shared says that others go on holding the path.
	shared bool
	// rebased is set if the content returns with lines of others in it, or to an entry that
	// must stay. It has what those lines then stand in place of.
	rebased []resource.Original
	// dissolves says that the whole original is of no more use, and forgetsLines that
	// those of lines are not.
	dissolves, forgetsLines bool
}

func (one *restoration) removes() bool { return one.entry != nil && one.entry.kind == absentKind }

// goalFor returns what is to become of the entry that is there.
func (one *restoration) goalFor(have entry) goal {
	want := goal{kind: have.kind, attributes: unmanaged()}
	if one.entry != nil {
		want = *one.entry
	} else if one.whole != nil && one.whole.Type == have.kind {
		want.attributes = one.whole.attributes()
	}
	if want.kind == have.kind {
		one.last.spare(&want)
	}
	for i, single := range one.singles {
		if single != nil && single.Type == want.kind {
			want.attributes = single.attributes().or(want.attributes)
			want.wasClosed = want.wasClosed || single.attributes().closed()
		}
		if one.keeps[i] && want.kind == have.kind {
			want.attributes[i] = unset
		}
	}
	return want
}

// placeOf names a path as below the resource's own, if it is.
func (j job) placeOf(path string) place {
	if rel, below := strings.CutPrefix(path, strings.TrimSuffix(j.path, "/")+"/"); below && rel != "" {
		return place{root: j.path, rel: rel}
	}
	return place{root: path}
}

func (r *reversion) restorationAt(at place) (one *restoration, err error) {
	one = &restoration{thing: at.thing(), at: at}
	var failures [len(attributeNames) + 2]error
	for i, name := range attributeNames {
		one.singles[i], failures[i] = r.originalOf(at, name)
	}
	one.whole, failures[len(attributeNames)] = r.wholeOriginalOf(at)
	one.last, failures[len(attributeNames)+1] = r.recall(at)
	return one, errors.Join(failures[:]...)
}

// gather returns the restorations of all paths that the resource has claimed or changed.
func (r *reversion) gather() (all []*restoration, err error) {
	if r.run.Cause().Undoing {
		return r.gatherPrevious()
	}
	things, err := r.run.Backups().Things()
	byPath := map[string]*restoration{}
	for i := 0; i < len(things) && err == nil; i++ {
		if things[i].IsPath() {
			err = r.include(byPath, r.placeOf(things[i].Name))
		}
	}
	if err != nil {
		return nil, err
	}
	for _, one := range byPath {
		all = append(all, one)
	}
	return r.followMoves(all)
}

// include adds a path, and the directories that must return to make room for it.
func (r *reversion) include(byPath map[string]*restoration, at place) error {
	if byPath[at.String()] != nil {
		return nil
	}
	one, err := r.restorationAt(at)
	if err != nil {
		return err
	}
	byPath[at.String()] = one
	if err := r.limit(one); err != nil || one.entry == nil || at.String() == "/" {
		return err
	}
	above := r.placeOf(filepath.Dir(at.String()))
	if one.removes() {
		return r.includeIfMade(byPath, above)
	}
	if found, err := above.inspect(); err != nil || found.kind == directoryKind {
		return err
	}
	return r.include(byPath, above)
}

// includeIfMade adds a directory of a tree that was made for another resource, which has left.
func (r *reversion) includeIfMade(byPath map[string]*restoration, dir place) error {
	if dir.isRoot() || byPath[dir.String()] != nil {
		return nil
	}
	goes, err := r.goesIfEmpty(dir)
	if !goes || err != nil {
		return err
	}
	return r.include(byPath, dir)
}

// followMoves is for a directory above the resource that someone has moved, and left a link
// to. What tend saved at the old place is older than anything that it saved at the new.
func (r *reversion) followMoves(all []*restoration) ([]*restoration, error) {
	moved := map[string]*restoration{}
	for _, one := range all {
		if one.whole == nil && one.singles == [len(attributeNames)]*savedOriginal{} {
			continue
		}
		link, err := r.foreignLinkAbove(one.at)
		if err != nil {
			return nil, err
		}
		if link == "" {
			continue
		}
		real, err := links.Resolve(link)
		if err != nil {
			return nil, err
		}
		one.at = place{root: filepath.Join(real, strings.TrimPrefix(one.at.root, link)), rel: one.at.rel}
		moved[one.at.String()] = one
	}
	return slices.DeleteFunc(all, func(one *restoration) bool { return moved[one.at.String()] != nil && moved[one.at.String()] != one }), nil
}

// foreignLinkAbove returns a link on the way to a root that is not of tend's making.
func (r *reversion) foreignLinkAbove(at place) (string, error) {
	root := place{root: at.root}
	if _, err := root.find(); !errors.Is(err, errLinked) {
		return "", nil
	}
	for dir := root.parent(); dir.root != "/"; dir = dir.parent() {
		found, err := dir.inspect()
		if err != nil || found.exists() && found.kind != linkKind {
			return "", err
		}
		if found.exists() {
			if last, err := r.recall(dir); err != nil || last.Rewritten && last.SHA256 != "" || isWithin(dir.root, r.path) {
				return "", err
			}
			return dir.root, nil
		}
	}
	return "", nil
}

// gatherPrevious returns all that a rejected change replaced, whoever holds it.
func (r *reversion) gatherPrevious() (all []*restoration, err error) {
	previous, err := r.run.Backups().Originals()
	for _, saved := range previous {
		attribute := slices.Index(attributeNames[:], saved.Part)
		if !saved.Of.IsPath() || attribute < 0 && saved.Part != wholePart {
			continue
		}
		if len(all) == 0 || all[len(all)-1].thing != saved.Of {
			all = append(all, &restoration{thing: saved.Of, at: r.placeOf(saved.Of.Name)})
		}
		one, was := all[len(all)-1], &savedOriginal{saved: saved}
		err = errors.Join(err, saved.Decode(&was.original))
		if attribute >= 0 {
			one.singles[attribute] = was
			continue
		}
		want, failure := was.goal()
		one.whole, one.entry, err = was, &want, errors.Join(err, failure)
	}
	return all, err
}

// limit works out which parts of a path the resource brings back.
func (r *reversion) limit(one *restoration) error {
	others := r.holdersOf(one.at)
	staying := others.staying()
	one.shared = len(others) > 0
	ownPath := one.at.String() == r.path
	// What another is yet to give up is left to that, whose hooks and listeners it concerns.
	isOthers := func(part string) bool {
		return staying.hold(part) || others.hold(part) && ownPath && !r.run.Neighbours().Claimed(one.thing, part)
	}
	for i, name := range attributeNames {
		one.keeps[i] = isOthers(name)
	}
	returns, err := r.contentReturns(one, others)
	if err != nil {
		return err
	}
	if staying.holdSecret() || others.holdSecret() && !returns && !one.dissolves {
		one.keeps[modeBits] = true
	}
	if tree, supplied := r.supplierOf(one.at, others, resource.Holder.Stays); supplied && !returns {
		if tree.Untargeted && ownPath && !r.turn.edits && one.whole != nil {
			return fmt.Errorf("only %s can give back what it brings to %s: name it with --target too, or remove this block and apply with --prune", tree.Address, one.at)
		}
		r.leaveTreesAttributes(one)
	}
	if !returns {
		return nil
	}
	want, err := one.whole.goal()
	if err != nil {
		return err
	}
	one.entry, one.forgetsLines = &want, true
	if staying.needEntry() || len(staying.lines()) > 0 {
		return r.rebase(one, staying)
	}
	have, err := one.at.inspect()
	one.shared = have.kind == want.kind && slices.Contains(one.keeps[:], true)
	return err
}

// leaveTreesAttributes gives back only what the resource itself has set. The rest may be
// the work of the tree that brings the entry.
func (r *reversion) leaveTreesAttributes(one *restoration) {
	one.shared = true
	for i, name := range attributeNames {
		one.keeps[i] = one.keeps[i] || one.singles[i] == nil || !r.run.Neighbours().Claimed(one.thing, name)
	}
}

// contentReturns reports whether the resource is the one to bring back the whole entry.
func (r *reversion) contentReturns(one *restoration, others holders) (bool, error) {
	if one.whole == nil || others.staying().holdData() {
		return false, nil
	}
	state, _ := r.run.Neighbours().Wanted(one.thing, resource.PartState)
	claimed := one.at.String() != r.path || state == resource.WantAbsent || r.run.Neighbours().Claimed(one.thing, resource.PartContent) || r.run.Neighbours().Claimed(one.thing, resource.PartTarget) ||
		r.run.Neighbours().Claimed(one.thing, resource.PartTree)
	counts := resource.Holder.Active
	if !claimed {
		counts = func(resource.Holder) bool { return true }
	}
	if _, supplied := r.supplierOf(one.at, others, counts); supplied || !claimed && others.holdData() {
		return false, nil
	}
	if one.last.OnlyLines {
		return r.linesReturn(one, others, claimed)
	}
	return !r.turn.edits || r.turn.ends && len(others.owners()) == 0 && len(others.staying()) == 0, nil
}

// linesReturn is for a file of which tend has written only lines. Once the last have been
// put back, it gets the very bytes that it had, unless others have edited it meanwhile.
func (r *reversion) linesReturn(one *restoration, others holders, claimed bool) (bool, error) {
	if r.turn.edits && !r.turn.ends || slices.ContainsFunc(others.staying(), holdsLines) {
		return false, nil
	}
	left, err := r.pastsLeft(one, others)
	if err != nil || left {
		return false, err
	}
	have, err := one.at.inspect()
	if err != nil {
		return false, err
	}
	if have.exists() && have.kind != fileKind && others.staying().needEntry() {
		return false, nil // another has replaced the file, and was killed before it could say so
	}
	own, err := r.isOwnWork(have)
	if r.turn.edits && r.run.Info().Dry && one.whole.Type == fileKind {
		return false, err // its diff says it all
	}
	returns := own || one.whole.Type == absentKind && have.size == 0 || claimed && have.kind != fileKind
	one.dissolves, one.forgetsLines = !returns, !returns
	return returns, err
}

// pastsLeft reports whether another resource has lines to put back.
func (r *reversion) pastsLeft(one *restoration, others holders) (bool, error) {
	if r.run.Info().Dry {
		return false, nil
	}
	for _, other := range others.that(holdsLines) {
		_, saved, err := r.run.Backups().OriginalOf(one.thing, other.Claims[0].Part)
		if saved || err != nil {
			return saved, err
		}
	}
	if !r.turn.edits {
		return false, nil
	}
	all, err := r.run.Backups().OriginalsOf(one.thing) // of resources that were forgotten, and stay
	return slices.ContainsFunc(all, isPast), err
}

// rebase is for an entry that others go on needing. A file gets its original content, or
// none if it had none, with their lines.
func (r *reversion) rebase(one *restoration, staying holders) error {
	have, err := one.at.inspect()
	if err != nil {
		return err
	}
	one.shared = true
	if have.kind != fileKind {
		if have.kind != one.entry.kind && staying.needEntry() && !awaitsLines(have, one.entry, staying) {
			one.entry = nil
		}
		return nil
	}
	if one.entry.kind != fileKind {
		if !staying.needEntry() {
			return nil
		}
		one.entry = &goal{kind: fileKind, attributes: unmanaged(), field: "content", content: literal("")}
	}
	if len(staying.lines()) == 0 || r.run.Info().Dry && one.whole.saved.IsLarge() {
		return nil
	}
	one.entry.content, one.rebased, err = r.carryLines(one.entry.content, have, staying.lines())
	return err
}

// awaitsLines reports whether a missing file may return, since all that others want is lines in it.
func awaitsLines(have entry, was *goal, staying holders) bool {
	return !have.exists() && was.kind == fileKind && len(staying.owners()) == 0
}

// settleOne forgets the originals that have returned, and keeps those that others need.
func (r *reversion) settleOne(one *restoration) error {
	switch {
	case r.run.Cause().Undoing && !r.turn.undoes:
		return r.restoreMemo(one)
	case one.entry != nil && !one.shared:
		return r.forgetAll(place{root: one.thing.Name})
	}
	if err := r.replacePasts(one); err != nil {
		return err
	}
	last := one.last
	for i, name := range attributeNames {
		if !one.keeps[i] && last.Rewritten && one.whole != nil && one.whole.Type != absentKind && !slices.Contains(last.Kept, name) {
			last.Kept = append(last.Kept, name)
		}
	}
	if err := r.settleWhole(one, last); err != nil {
		return err
	}
	for i, name := range attributeNames {
		single, err := r.originalOf(place{root: one.thing.Name}, name)
		if err == nil && single != nil && !one.keeps[i] && (one.whole == nil || one.dissolves) {
			err = r.run.Backups().Forget(single.saved)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reversion) settleWhole(one *restoration, last memo) error {
	if one.entry != nil {
		one.dissolves = one.rebased == nil && one.entry.kind == one.whole.Type
		last = memo{Rewritten: true, Kept: last.Kept, OnlyLines: one.rebased != nil}
		if one.entry.content != nil && !one.dissolves {
			sum, err := r.digest(one.entry.content)
			if err != nil {
				return err
			}
			last.SHA256 = sum.sha256
		}
	}
	switch {
	case one.dissolves:
		return r.dissolve(one.whole, last)
	case one.entry != nil || len(last.Kept) != len(one.last.Kept):
		return r.run.State().RememberOf(one.thing, last)
	}
	return nil
}

func (r *reversion) replacePasts(one *restoration) error {
	if !one.forgetsLines {
		return nil
	}
	all, err := r.run.Backups().OriginalsOf(one.thing)
	for _, saved := range all {
		if isPast(saved) {
			err = errors.Join(err, r.run.Backups().Forget(saved))
		}
	}
	for _, past := range one.rebased {
		err = errors.Join(err, r.run.Backups().Preserve(past))
	}
	return err
}

// restoreMemo ends the undo of a path.
func (r *reversion) restoreMemo(one *restoration) error {
	var was memo
	for _, saved := range append(one.singles[:], one.whole) {
		if saved != nil && saved.Memo != nil {
			was = *saved.Memo
		}
	}
	if one.entry != nil {
		return r.run.State().RememberOf(one.thing, was)
	}
	now, err := r.recall(place{root: one.thing.Name})
	if err != nil || !now.Rewritten {
		return err
	}
	for i, name := range attributeNames { // the rest is about the content, which stays
		wasKept := !was.Rewritten || slices.Contains(was.Kept, name)
		if (one.singles[i] != nil || one.whole != nil) && wasKept && !slices.Contains(now.Kept, name) {
			now.Kept = append(now.Kept, name)
		}
	}
	return r.run.State().RememberOf(one.thing, now)
}
