package file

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

// removeLeftoverInTurn spares what another resource is staging at this moment.
func (j job) removeLeftoverInTurn(at place) {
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
func (p *plan) clearAfterCrash() error {
	if !p.run.Cause().AfterCrash {
		return nil
	}
	things, err := p.run.Backups().Things()
	for _, thing := range things {
		if thing.IsPath() && thing.Name != p.path {
			p.removeLeftoverInTurn(place{root: thing.Name})
		}
	}
	return err
}

// discard leaves to the next write what it cannot remove.
func discard(temporary place) {
	err := temporary.remove(fileKind)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		_ = unix.Unlink(temporary.String()) // wherever the path leads now, the name is tend's own
	}
}

// createAnew calls create, which must fail if the place is taken, and once more
// after removing a leftover.
func createAnew(temporary place, create func() error) error {
	err := create()
	if errors.Is(err, unix.EEXIST) {
		if err = temporary.remove(fileKind); err == nil {
			err = create()
		}
	}
	return err
}

func (w *writer) writeFile(s *step) (string, error) {
	if from, ok := s.want.content.(*remote); ok {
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
	return sum.sha256, nil
}

// replace has a staged entry renamed over the old one.
func (w *writer) replace(old entry, staged place, hasData bool) {
	pending := &write{dir: old.at.parent(), staged: staged, name: old.at.name(), overDirectory: old.kind == directoryKind}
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
func (w *writer) stageFile(temporary place, s *step) (sum digest, err error) {
	if s.want.newContent().length() > smallContent || !s.want.validate.IsZero() {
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
		err = w.validate(temporary, s.want.validate)
	}
	if err != nil {
		discard(temporary)
	}
	return sum, err
}

func (w *writer) fillFile(h handle, s *step) (digest, error) {
	sum, err := w.copy(h, s.want.newContent())
	if err != nil {
		return sum, err
	}
	if packed, ok := s.want.content.(packedFile); ok {
		h.setModified(packed.Modified)
	}
	return sum, w.finishFile(h, s, sum.size)
}

func (w *writer) finishFile(h handle, s *step, size int64) error {
	final, required := s.finalAttributes(), s.want.attributes
	if s.keepsKind() {
		required = final
	}
	if err := w.dress(h, final, required, s.finalXattrs()); err != nil || size <= smallContent {
		return err
	}
	return h.sync() // here, where no batch of repairs waits for it
}

// stageNode stages a link or a FIFO, or a socket or device that a revert brings back.
func (w *writer) stageNode(s *step) (string, error) {
	temporary := w.temporary(s.have.at)
	err := createAnew(temporary, func() error {
		return temporary.do("make", func(dir int, name string) error {
			if s.want.kind == linkKind {
				return unix.Symlinkat(s.want.target, dir, name)
			}
			return unix.Mknodat(dir, name, s.want.kind.format(), int(s.want.device))
		})
	})
	if err != nil {
		return "", fmt.Errorf("cannot make %s: %w", s.have.at, errors.Unwrap(err))
	}
	if final := s.finalAttributes(); final != unmanaged() {
		if err := w.dressNode(temporary, s.want, final); err != nil {
			discard(temporary)
			return "", err
		}
	}
	w.replace(s.have, temporary, false)
	return nodeDigest(s.want.kind, s.want.target), nil
}

// nodeDigest is what a memo has for an entry that is not a file.
func nodeDigest(k kind, target string) string {
	if k == fifoKind {
		return madeFIFO
	}
	return fingerprint(target)
}
