package fsedit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// A temporary name is hidden, and ends as a backup's does, so that programs which
// read a whole directory pass over it.
const (
	temporaryPrefix = ".tend-"
	temporaryDigits = 24
	temporarySuffix = "~"
)

// temporary returns where an entry is staged. The name is always the same, so
// what a killed run left there is found again.
func (j job) temporary(at place) place {
	sum := sha256.Sum256([]byte(j.run.Info().Program + "\x00" + at.String()))
	return at.sibling(temporaryPrefix + hex.EncodeToString(sum[:temporaryDigits/2]) + temporarySuffix)
}

func isTemporary(name string) bool {
	digits, ok := strings.CutPrefix(name, temporaryPrefix)
	return ok && len(digits) == temporaryDigits+len(temporarySuffix) &&
		strings.TrimLeft(digits, "0123456789abcdef") == temporarySuffix
}

func (j job) removeLeftover(at place) { discard(j.temporary(at)) }

// removeLeftoverLocked spares what another resource is staging at this moment.
func (j job) removeLeftoverLocked(at place) {
	for range maxTries {
		if unlock, err := writing.lock(j.run, []*step{{have: nothingAt(at)}}); err == nil {
			j.removeLeftover(at)
			unlock()
			return
		}
	}
}

// clearAfterCrash removes what a killed run may have staged at the other paths that the
// resource has set out to write. It comes first, or they would keep a directory from being purged.
func (p *Plan) clearAfterCrash() error {
	if !p.run.Cause().AfterCrash {
		return nil
	}
	things, err := p.run.Backups().Things()
	for _, thing := range things {
		if thing.IsPath() && thing.Name != p.path {
			p.removeLeftoverLocked(place{root: thing.Name})
		}
	}
	return err
}

// discard leaves to the next write what it cannot remove.
func discard(temporary place) {
	err := temporary.remove(TypeFile)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		_ = unix.Unlink(temporary.String()) // wherever the path leads now, the name is tend's own
	}
}

// createAnew calls create, which must fail if the place is taken, and once more
// after removing a leftover.
func createAnew(temporary place, create func() error) error {
	err := create()
	if errors.Is(err, unix.EEXIST) {
		if err = temporary.remove(TypeFile); err == nil {
			err = create()
		}
	}
	return err
}

func (w *writer) writeFile(s *step) (string, error) {
	if from, ok := s.want.Content.(*Remote); ok {
		return w.download(s, from)
	}
	if reason := whyInPlace(s.have); reason != "" {
		return w.writeInPlace(s, reason)
	}
	temporary := w.temporary(s.have.at)
	sum, err := w.stageFile(temporary, s)
	if err != nil {
		return "", err
	}
	w.replace(s.have, temporary, true)
	return sum.SHA256, nil
}

// replace has a staged entry renamed over the old one.
func (w *writer) replace(old Entry, staged place, hasData bool) {
	pending := &write{dir: old.at.parent(), staged: staged, name: old.at.name(), overDirectory: old.Type == TypeDirectory}
	if hasData {
		pending.file = staged
	}
	w.writes = append(w.writes, pending)
	if w.staged == nil {
		w.staged = map[place]place{}
	}
	w.staged[old.at] = staged
}

// stageFile writes and validates the candidate for a file, or leaves nothing.
func (w *writer) stageFile(temporary place, s *step) (sum Digest, err error) {
	if s.want.newContent().Length() > SmallContent || !s.want.Validate.IsZero() {
		w.run.Worker().Slow() // before any descriptor is open, since many may wait here
	}
	private := uint32(s.finalAttributes()[modeBits]&unix.S_IRUSR | unix.S_IWUSR)
	var h handle
	err = createAnew(temporary, func() (err error) {
		h, err = temporary.open(unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, private)
		return err
	})
	if err != nil {
		return sum, fmt.Errorf("cannot write %s: %w", s.have.at, errors.Unwrap(err))
	}
	h.at = s.have.at // errors name the file that people know
	sum, err = w.fillFile(h, s)
	if err = errors.Join(err, h.Close()); err == nil {
		err = w.validate(temporary, s.want.Validate)
	}
	if err != nil {
		discard(temporary)
	}
	return sum, err
}

func (w *writer) fillFile(h handle, s *step) (Digest, error) {
	sum, err := w.copy(h, s.want.newContent())
	if err != nil {
		return sum, err
	}
	if packed, ok := s.want.Content.(packedFile); ok {
		h.setModified(packed.Modified)
	}
	return sum, w.finishFile(h, s, sum.Size)
}

func (w *writer) finishFile(h handle, s *step, size int64) error {
	final, required := s.finalAttributes(), s.want.attributes
	if s.keepsType() {
		required = final
	}
	if err := w.setNewAttributes(h, final, required, s.finalXattrs()); err != nil || size <= SmallContent {
		return err
	}
	return h.sync() // here, where no batch of repairs waits for it
}

// stageNode stages a link or a FIFO, or a socket or device that a revert brings back.
func (w *writer) stageNode(s *step) (string, error) {
	temporary := w.temporary(s.have.at)
	err := createAnew(temporary, func() error {
		return temporary.do("make", func(dir int, name string) error {
			if s.want.Type == TypeLink {
				return unix.Symlinkat(s.want.Target, dir, name)
			}
			return unix.Mknodat(dir, name, s.want.Type.format(), int(s.want.device))
		})
	})
	if err != nil {
		return "", fmt.Errorf("cannot make %s: %w", s.have.at, errors.Unwrap(err))
	}
	if final := s.finalAttributes(); final != unmanaged() {
		if err := w.setNodeAttributes(temporary, s.want, final); err != nil {
			discard(temporary)
			return "", err
		}
	}
	w.replace(s.have, temporary, false)
	return nodeDigest(s.want.Type, s.want.Target), nil
}

// nodeDigest is what a memo has for an entry that is not a file.
func nodeDigest(k Type, target string) string {
	if k == TypeFIFO {
		return madeFIFO
	}
	return Fingerprint(target)
}
