package fsedit

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/resources/internal/links"
)

func (r *revertPlan) restorationAt(at place) (one *restoration, err error) {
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
func (r *revertPlan) gather() (all []*restoration, err error) {
	if r.undoing() {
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
func (r *revertPlan) include(byPath map[string]*restoration, at place) error {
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
	if found, err := above.inspect(); err != nil || found.Type == TypeDirectory {
		return err
	}
	return r.include(byPath, above)
}

// includeIfMade adds a directory of a tree that was made for another resource, which has left.
func (r *revertPlan) includeIfMade(byPath map[string]*restoration, dir place) error {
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
func (r *revertPlan) followMoves(all []*restoration) ([]*restoration, error) {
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
func (r *revertPlan) foreignLinkAbove(at place) (string, error) {
	root := place{root: at.root}
	if _, err := root.find(); !errors.Is(err, errLinked) {
		return "", nil
	}
	for dir := root.parent(); dir.root != "/"; dir = dir.parent() {
		found, err := dir.inspect()
		if err != nil || found.Exists() && found.Type != TypeLink {
			return "", err
		}
		if found.Exists() {
			if last, err := r.recall(dir); err != nil || last.Rewritten && last.SHA256 != "" || IsWithin(dir.root, r.path) {
				return "", err
			}
			return dir.root, nil
		}
	}
	return "", nil
}

// gatherPrevious returns all that a rejected change replaced, whoever holds it.
func (r *revertPlan) gatherPrevious() (all []*restoration, err error) {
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
