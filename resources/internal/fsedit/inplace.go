package fsedit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

// whyInPlace says why no rename can replace a file, if that is so.
func whyInPlace(have Entry) string {
	if have.Type != TypeFile {
		return ""
	}
	if mounted, err := have.at.isMountPoint(); mounted && err == nil {
		return "it is a mount point"
	}
	if have.isKernelFile() {
		return "it is a setting of the kernel's"
	}
	return ""
}

func (w *writer) writeInPlace(s *step, reason string) (string, error) {
	from := s.want.newContent()
	if !s.want.Validate.IsZero() {
		dir, err := os.MkdirTemp("", "tend-")
		if err != nil {
			return "", err
		}
		defer func() { _ = os.RemoveAll(dir) }() // at worst a private directory stays
		if from, err = w.stageElsewhere(dir, s); err != nil {
			return "", err
		}
	}
	sum, err := w.overwrite(s, from)
	if err != nil {
		return "", err
	}
	w.run.Note("%s was written in place, not atomically, because %s", s.have.at, reason)
	return sum.SHA256, w.deferUnconverged(w.readBack(s.have, sum))
}

// stageElsewhere validates content for a directory that may take no new files.
func (w *writer) stageElsewhere(dir string, s *step) (Entry, error) {
	candidate := place{root: filepath.Join(dir, "candidate")}
	bare := *s
	bare.xattrs = nil // that filesystem may have none
	if _, err := w.stageFile(candidate, &bare); err != nil {
		return Entry{}, err
	}
	return candidate.inspect()
}

func (w *writer) overwrite(s *step, from Content) (sum Digest, err error) {
	if from.Length() > SmallContent {
		w.run.Worker().Slow()
	}
	h, _, err := s.have.reopen(unix.O_WRONLY)
	if err != nil {
		return sum, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	if err := h.reserve(from.Length()); err != nil {
		return sum, err
	}
	// While the file holds some of each content, it is open only to the readers of both.
	final, meanwhile := s.finalAttributes(), s.finalAttributes()
	meanwhile[modeBits] &= s.have.attributes[modeBits]
	if err := h.setAttributes(meanwhile, nil); err != nil {
		return sum, err
	}
	w.touched = true
	if sum, err = w.copy(h, from); err != nil {
		return sum, err
	}
	if !s.have.isKernelFile() {
		err = h.do("truncate", func() error { return unix.Ftruncate(h.fd, sum.Size) })
	}
	return sum, errors.Join(err, w.setNewAttributes(h, final, final, nil), h.sync())
}

// reserve finds a full disk while the old content is still whole.
func (h handle) reserve(size int64) error {
	return h.do("write", func() error {
		err := unix.Fallocate(h.fd, unix.FALLOC_FL_KEEP_SIZE, 0, size)
		if err == unix.ENOSPC || err == unix.EDQUOT || err == unix.EFBIG || err == unix.EINTR {
			return err
		}
		return nil // not every filesystem can
	})
}

// readBack catches a setting that the kernel spells differently.
func (w *writer) readBack(written Entry, want Digest) error {
	if !written.isKernelFile() {
		return nil
	}
	have, err := w.digest(written)
	if err == nil && have != want {
		err = fmt.Errorf("%w: %s reads back differently from what was written, perhaps by a final newline", resource.ErrNotConverging, written.at)
	}
	return err
}
