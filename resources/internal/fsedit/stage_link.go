package fsedit

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// stageHardLink makes a copy instead if there can be no link, or if the other name
// no longer meets the goal.
func (w *writer) stageHardLink(s *step) (string, error) {
	temporary, from := w.temporary(s.have.at), cmp.Or(w.staged[s.want.sameAs], s.want.sameAs)
	err := errUnlinkable
	if whyInPlace(s.have) == "" {
		err = createAnew(temporary, func() error { return temporary.linkTo(from) })
	}
	s.unlinkable = errors.Is(err, errUnlinkable)
	if s.unlinkable || IsMissing(err) {
		return w.writeCopy(s)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make %s: %w", s.have.at, errors.Unwrap(err))
	}
	sum, right := w.meetsGoal(temporary, s.want)
	if !right {
		discard(temporary)
		return w.writeCopy(s)
	}
	if temporary.isSameFile(s.have.at) { // a rename would do nothing, and leave both names
		discard(temporary)
		return sum, nil
	}
	w.replace(s.have, temporary, false)
	return sum, nil
}

// meetsGoal reads what was linked, which anyone may have changed since the check.
func (w *writer) meetsGoal(at place, want Goal) (sha256 string, right bool) {
	found, err := at.inspect()
	if err != nil || found.Type != want.Type || found.target != want.Target {
		return "", false
	}
	if found.Type == TypeLink {
		want.attributes[modeBits] = unset
	}
	if !want.attributes.holdIn(found.attributes) {
		return "", false
	}
	if found.Type != TypeFile {
		return nodeDigest(found.Type, found.target), true
	}
	have, haveErr := w.digest(found)
	wanted, wantErr := w.digest(want.newContent())
	return have.SHA256, haveErr == nil && wantErr == nil && have == wanted
}

var errUnlinkable = errors.New("the filesystem cannot make this hard link")

// linkTo makes the place another name of an entry, and follows no symbolic link.
func (p place) linkTo(from place) error {
	err := p.do("link", func(dir int, name string) error {
		return errors.Unwrap(from.do("link", func(fromDir int, fromName string) error {
			return unix.Linkat(fromDir, fromName, dir, name, 0)
		}))
	})
	switch errors.Unwrap(err) {
	case unix.EXDEV, unix.EMLINK, unix.EPERM, unix.ENOTSUP, unix.ENOSYS:
		return errUnlinkable
	case nil:
		if !p.isSameFile(from) { // some filesystems number each name, so no check would find the link
			discard(p)
			return errUnlinkable
		}
	}
	return err
}

func (p place) isSameFile(other place) bool {
	first, firstErr := p.find()
	second, secondErr := other.find()
	return firstErr == nil && secondErr == nil && first.isSame(second)
}
