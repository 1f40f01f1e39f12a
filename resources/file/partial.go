package file

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/resources/file/internal/transfer"
)

// resumeXattr holds, on a partial download, the digest of its URL and what the
// server calls that version.
const resumeXattr = "user.tend.resume"

// A partial is a download under way, in the place where its file is staged.
type partial struct {
	handle
	origin string
}

// openPartial goes on with a file only if nobody but tend can have written it.
func openPartial(at place, origin string) (p partial, from transfer.Position, err error) {
	p.origin = origin
	if p.handle, err = at.open(unix.O_RDWR|unix.O_APPEND, 0); err == nil {
		var stat unix.Stat_t
		if unix.Fstat(p.fd, &stat) == nil && stat.Mode == unix.S_IFREG|newSecretMode && int(stat.Uid) == os.Geteuid() && stat.Nlink == 1 {
			return p, transfer.Position{Offset: stat.Size, Version: p.version()}, nil
		}
		p.release()
	}
	err = createAnew(at, func() (err error) {
		p.handle, err = at.open(unix.O_RDWR|unix.O_APPEND|unix.O_CREAT|unix.O_EXCL, newSecretMode)
		return err
	})
	return p, from, err
}

func (p partial) version() string {
	value := make([]byte, 1024)
	n, _ := unix.Fgetxattr(p.fd, resumeXattr, value) // without one, only a checksum allows resuming
	if version, ok := strings.CutPrefix(string(value[:max(n, 0)]), p.origin); ok {
		return version
	}
	return ""
}

// Restart empties the file for another version.
func (p partial) Restart(version string) error {
	err := p.do("truncate", func() error { return unix.Ftruncate(p.fd, 0) })
	if p.setXattr(resumeXattr, []byte(p.origin+version)) != nil {
		p.forgetVersion()
	}
	return err
}

func (p partial) forgetVersion() { _ = unix.Fremovexattr(p.fd, resumeXattr) } // it may have none

// download stages a URL's content. Only a transfer that broke off leaves its part.
func (w *writer) download(s *step, from *remote) (string, error) {
	w.run.Worker().Slow()
	staged := w.temporary(s.have.at)
	part, position, err := openPartial(staged, from.origin())
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", s.have.at, errors.Unwrap(err))
	}
	defer part.release() // a sync reports what closing would
	sum, err := w.fetch(part, position, from)
	if errors.Is(err, errChecksum) && position.Offset > 0 { // the part may have been of something else
		sum, err = w.fetch(part, transfer.Position{}, from)
	}
	if err == nil {
		w.outputs = fileOutputs{SHA256: &sum.sha256, Size: &sum.size}
		return sum.sha256, w.install(part, s, sum)
	}
	if now, statErr := part.stat(); statErr != nil || now.size == 0 || !errors.As(err, new(transfer.Interrupted)) {
		discard(staged)
	}
	return "", fmt.Errorf("cannot download %s: %w", s.have.at, err)
}

func (w *writer) fetch(part partial, position transfer.Position, from *remote) (digest, error) {
	t := transfer.Transfer{Request: from.request(), To: part, Checked: from.checksum.isSet(), Report: w.run.Report}
	if from.MaxSize != nil {
		t.Limit = *from.MaxSize
	}
	if err := t.Run(w.ctx, position); err != nil {
		return digest{}, err
	}
	if _, err := unix.Seek(part.fd, 0, io.SeekStart); err != nil {
		return digest{}, err
	}
	hash := from.checksum.newHash()
	sum, err := digestOf(hash, reader{part, w.ctx})
	if err != nil {
		return sum, err
	}
	return sum, from.checksum.confirm(hash, sum)
}

func (w *writer) install(part partial, s *step, sum digest) (err error) {
	staged := part.at
	part.forgetVersion()
	if reason := whyInPlace(s.have); reason != "" {
		defer discard(staged)
		copied := *s
		if copied.want.content, err = part.stat(); err == nil {
			_, err = w.writeInPlace(&copied, reason)
		}
		return err
	}
	part.at = s.have.at // errors name the file that people know
	if err := w.finishFile(part.handle, s, sum.size); err != nil {
		discard(staged)
		return err
	}
	w.replace(s.have, staged, true)
	return nil
}
