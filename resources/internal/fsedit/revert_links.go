package fsedit

import (
	"cmp"
	"slices"

	"github.com/tend/tend/engine/resource"
)

// findKeptInodes finds, for an undo, the names that the rejected change did not replace.
func (r *revertPlan) findKeptInodes(restorations []*restoration) error {
	r.firstNames = map[string]place{}
	wasLinked := func(one *restoration) bool { return one.whole != nil && one.whole.Inode != "" }
	if !r.undoing() || !slices.ContainsFunc(restorations, wasLinked) {
		return nil
	}
	replaced := map[resource.Thing]bool{}
	for _, one := range restorations {
		replaced[one.thing] = one.entry != nil
	}
	things, err := r.run.Backups().Things()
	for _, thing := range things {
		if !thing.IsPath() || replaced[thing] {
			continue
		}
		have, failure := r.placeOf(thing.Name).find()
		if failure == nil { // or else a copy returns
			r.firstNames[have.inodeID()] = have.at
		}
	}
	return err
}

// hardLinksLast orders steps so that what is linked to has its attributes by then.
func hardLinksLast(steps []*step) []*step {
	links := func(s *step) bool { return s.want.sameAs != place{} }
	others := func(s *step) bool { return !links(s) }
	return append(slices.DeleteFunc(slices.Clone(steps), links), slices.DeleteFunc(steps, others)...)
}

// withHardLinks returns the goal of a restoration. An original does not return to an inode
// that other names have come to share, and an undo links again what was linked.
func (r *revertPlan) withHardLinks(one *restoration, have Entry) Goal {
	want := one.goalFor(have)
	if one.entry == nil || one.whole == nil || have.sharedInode() == one.whole.Inode {
		return want
	}
	if r.undoing() && one.whole.Inode != "" {
		want.sameAs = r.firstNames[one.whole.Inode]
		r.firstNames[one.whole.Inode] = cmp.Or(want.sameAs, have.at)
	}
	want.relink = have.Type == want.Type && (have.sharedInode() != "" || want.sameAs != place{})
	return want
}
