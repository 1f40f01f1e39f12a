package fsedit

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

// A writer carries out steps, within one [resource.Change].
type writer struct {
	*Plan
	writes []*write
	// staged has the temporary of each place that is yet to be replaced.
	staged map[place]place
	// touched says that something managed has changed.
	touched bool
}

func (w *writer) perform(parents []parent, steps []*step) error {
	if len(steps) > smallBatch {
		w.run.Worker().Slow()
	}
	if err := w.makeParents(parents); err != nil {
		return err
	}
	for _, s := range steps {
		if err := context.Cause(w.ctx); err != nil {
			return err
		}
		sum, err := w.take(s)
		if err != nil {
			return err
		}
		s.done, s.sha256 = true, sum
	}
	return nil
}

// take does one step, and returns the digest of what it wrote.
func (w *writer) take(s *step) (sha256 string, err error) {
	switch {
	case !s.rewrites:
		return "", w.adjust(s)
	case s.want.Type == TypeAbsent:
		return "", w.remove(s.have)
	case s.want.Type == TypeDirectory:
		return "", w.makeDirectory(s)
	case s.want.sameAs != place{}:
		return w.stageHardLink(s)
	}
	return w.writeCopy(s)
}

// writeCopy gives an entry an inode of its own.
func (w *writer) writeCopy(s *step) (sha256 string, err error) {
	if s.want.Type == TypeFile {
		return w.writeFile(s)
	}
	return w.stageNode(s)
}

// finish commits what was done, even if err says that the rest was not.
func (w *writer) finish(err error) error {
	err = errors.Join(err, commit(w.run, w.writes))
	w.touched = w.touched || slices.ContainsFunc(w.writes, func(w *write) bool { return w.renamed })
	if !w.touched {
		return resource.Untouched(err)
	}
	return err
}

// changedDirectory has a directory's entries or attributes synced.
func (w *writer) changedDirectory(dir place) { w.writes = append(w.writes, &write{dir: dir}) }

func (w *writer) changedAttributes(of Entry) {
	switch of.Type {
	case TypeDirectory:
		w.changedDirectory(of.at)
	case TypeFile:
		w.writes = append(w.writes, &write{dir: of.at.parent(), file: of.at})
	default:
		w.changedDirectory(of.at.parent()) // it cannot be opened, so this is the nearest thing
	}
}

// deferUnconverged keeps a change that did not stick from holding up the others.
func (w *writer) deferUnconverged(err error) error {
	if !errors.Is(err, resource.ErrNotConverging) {
		return err
	}
	if w.unconverged == nil {
		w.unconverged = err
	}
	return nil
}

// adjust sets the attributes of the very entry that was inspected.
func (w *writer) adjust(s *step) error {
	h, err := s.have.pin()
	if err != nil {
		return err
	}
	defer h.release()
	w.removeLeftover(s.have.at)
	granted := s.capabilitiesAtRisk()
	err = h.setAttributes(s.want.attributes, nil)
	if err == nil && granted != "" {
		err = h.setXattr(capabilities, []byte(granted))
	}
	if now, statErr := h.stat(); err != nil && statErr == nil && now.attributes == s.have.attributes {
		return err
	}
	w.touched = true
	w.changedAttributes(s.have)
	if err != nil {
		return err
	}
	return w.deferUnconverged(h.confirm(s.want.attributes))
}

// capabilitiesAtRisk returns those that chown would clear. Below a directory they
// go, as setuid bits do.
func (s *step) capabilitiesAtRisk() string {
	if !s.have.at.isRoot() || !s.want.attributes.changesOwnership(s.have.attributes) {
		return ""
	}
	return s.xattrs[capabilities]
}

// remove removes only the entry that was inspected, whose original is saved.
func (w *writer) remove(old Entry) error {
	now, err := old.at.inspect()
	if err != nil || !now.Exists() {
		return err
	}
	if !now.isSame(old) {
		return old.replaced()
	}
	w.removeLeftover(old.at)
	if err := old.at.remove(old.Type); err != nil {
		return err
	}
	w.touched = true
	w.changedDirectory(old.at.parent())
	return nil
}

func (w *writer) makeDirectory(s *step) error {
	if s.have.Exists() {
		if err := w.remove(s.have); err != nil {
			return err
		}
	}
	err := w.mkdir(s.have.at, s.want)
	if errors.Is(err, unix.EEXIST) {
		return s.have.replaced()
	}
	w.touched = w.touched || err == nil
	return err
}

// mkdir leaves no directory behind that lacks its attributes.
func (w *writer) mkdir(at place, want Goal) error {
	final := want.attributes.or(want.defaults())
	err := at.do("mkdir", func(dir int, name string) error {
		return unix.Mkdirat(dir, name, uint32(final[modeBits]&newDirectoryMode))
	})
	if err != nil {
		return err
	}
	if err := w.setNodeAttributes(at, want, final); err != nil {
		_ = at.remove(TypeDirectory) // unless someone has filled it
		return err
	}
	w.changedDirectory(at)
	w.changedDirectory(at.parent())
	return nil
}

// setNodeAttributes gives their attributes to a directory, link or device just made.
func (w *writer) setNodeAttributes(at place, want Goal, final attributes) error {
	made, err := at.inspect()
	if err != nil {
		return err
	}
	if made.Type != want.Type {
		return made.replaced()
	}
	// Whoever can write beside it may have swapped in one of root's, to be given that.
	if made.Type == TypeDirectory && final.changesOwnership(made.attributes) && !made.IsEmpty() {
		return made.replaced()
	}
	h, err := made.pin()
	if err != nil {
		return err
	}
	defer h.release()
	if made.Type == TypeDirectory && want.attributes[modeBits] == unset {
		final[modeBits] |= made.attributes[modeBits] & unix.S_ISGID // as inherited
	}
	return w.setNewAttributes(h, final, want.attributes, want.xattrs)
}

// setNewAttributes sets the attributes of a new entry. A filesystem with no modes refuses
// chmod, which matters only if the mode is among those required.
func (w *writer) setNewAttributes(h handle, final, required attributes, extended xattrs) error {
	if err := h.setAttributes(final, extended); err != nil && !isRefusedChmod(err) {
		return err
	}
	return w.deferUnconverged(h.confirm(required))
}
