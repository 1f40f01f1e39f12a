package fsedit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

// resumeXattr holds, on a partial download, the digest of its URL and what the
// server calls that version.
const resumeXattr = "user.tend.resume"

// A Remote is the content at a URL. It is fetched only while a change is applied.
type Remote struct {
	URL string
	// Fetch completes the file, and returns its digest.
	Fetch func(*Partial) (Digest, error)
}

// summary leaves out the parts of a URL where credentials go.
func (r *Remote) summary() string {
	shown, err := url.Parse(r.URL)
	if err != nil {
		return "a download"
	}
	return (&url.URL{Scheme: shown.Scheme, Host: shown.Host, Path: shown.Path}).String()
}

// Open fails.
func (*Remote) Open() (io.ReadCloser, error) { return nil, errors.ErrUnsupported }

// Length is not known.
func (*Remote) Length() int64 { return 0 }

// Load fails.
func (*Remote) Load(int64) (string, bool, error) { return "", false, errors.ErrUnsupported }

// ReadRoot copies the file at the plan's path.
func (p *Plan) ReadRoot(to io.Writer) (Digest, error) { return p.copy(to, p.Root) }

// WasFetched reports whether the last that tend wrote at the plan's path was this content, from this URL.
func (p *Plan) WasFetched(url string, sum Digest) (bool, error) {
	last, err := p.recall(p.Root.at)
	return last.SHA256 == sum.SHA256 && last.From == Fingerprint(url), err
}

// A Partial is a download under way, in the place where its file is staged. Writes append.
type Partial struct {
	handle
	origin string
	// Offset is how much an earlier run has left, and Version what the server calls that content.
	Offset  int64
	Version string
	// Keep has the file kept for the next run, if this one fails.
	Keep bool
}

// openPartial goes on with a file only if nobody but tend can have written it.
func openPartial(at place, origin string) (p *Partial, err error) {
	p = &Partial{origin: origin}
	p.handle, err = at.open(unix.O_RDWR|unix.O_APPEND, 0)
	if err == nil {
		now, err := p.stat()
		if err == nil && now.Type == TypeFile && now.links == 1 && (attributes{newSecretMode, os.Geteuid(), unset}).holdIn(now.attributes) {
			p.Offset = now.Size
			marked, _ := p.xattr(resumeXattr) // without one, only a checksum allows resuming
			if version, ok := strings.CutPrefix(marked, origin); ok {
				p.Version = version
			}
			return p, nil
		}
		p.release()
	}
	return p, createAnew(at, func() (err error) {
		p.handle, err = at.open(unix.O_RDWR|unix.O_APPEND|unix.O_CREAT|unix.O_EXCL, newSecretMode)
		return err
	})
}

// RemovePartial removes what a download that never came to an end has left.
func RemovePartial(run resource.Run) error {
	part, err := job{run: run}.temporary(place{root: run.Neighbours().Path()}).inspect()
	if err != nil || !part.Exists() {
		return err
	}
	return run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "partial download", Before: Present, After: Absent}},
		Apply: func() error { return part.at.remove(TypeFile) },
	})
}

// Digest reads the whole file, and copies it.
func (p *Partial) Digest(ctx context.Context, to io.Writer) (Digest, error) {
	return digestOf(to, reader{io.NopCloser(io.NewSectionReader(p, 0, math.MaxInt64)), ctx})
}

// Restart empties the file for another version.
func (p *Partial) Restart(version string) error {
	err := p.do("truncate", func() error { return unix.Ftruncate(p.fd, 0) })
	if p.setXattr(resumeXattr, []byte(p.origin+version)) != nil {
		p.forgetVersion()
	}
	return err
}

func (p *Partial) forgetVersion() { _ = unix.Fremovexattr(p.fd, resumeXattr) } // it may have none

func (w *writer) download(s *step, from *Remote) (string, error) {
	w.run.Worker().Slow()
	staged := w.temporary(s.have.at)
	part, err := openPartial(staged, Fingerprint(from.URL))
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", s.have.at, errors.Unwrap(err))
	}
	defer part.release() // a sync reports what closing would
	sum, err := from.Fetch(part)
	if err == nil {
		w.Outputs = sum.Outputs()
		return sum.SHA256, w.install(part, s, sum)
	}
	if now, statErr := part.stat(); statErr != nil || now.Size == 0 || !part.Keep {
		discard(staged)
	}
	return "", fmt.Errorf("cannot download %s: %w", s.have.at, err)
}

func (w *writer) install(part *Partial, s *step, sum Digest) (err error) {
	staged := part.at
	part.forgetVersion()
	if reason := whyInPlace(s.have); reason != "" {
		defer discard(staged)
		copied := *s
		copied.want.Content, err = part.stat()
		if err == nil {
			_, err = w.writeInPlace(&copied, reason)
		}
		return err
	}
	part.at = s.have.at // errors name the file that people know
	if err := w.finishFile(part.handle, s, sum.Size); err != nil {
		discard(staged)
		return err
	}
	w.replace(s.have, staged, true)
	return nil
}
