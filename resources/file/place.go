package file

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/resources/internal/links"
)

// A place is a path in two parts. The root was written in the program, so links
// among its parents are followed. The rest was found on disk, where others may
// write, so it is walked one name at a time and through no link. A place holds
// no descriptor.
type place struct {
	root, rel string
	// follow says that the root itself may be a link.
	follow bool
}

func (p place) String() string {
	if p.isRoot() {
		return p.root
	}
	return filepath.Join(p.root, p.rel)
}

func (p place) isRoot() bool { return p.rel == "" }

func (p place) followsLink() bool { return p.follow && p.isRoot() }

func (p place) claim() engine.Thing { return engine.Path(p.String()) }

func (p place) name() string { return filepath.Base(p.String()) }

func (p place) child(name string) place {
	p.rel = filepath.Join(p.rel, name)
	return p
}

func (p place) sibling(name string) place {
	if p.isRoot() {
		return place{root: filepath.Join(filepath.Dir(p.root), name)}
	}
	return p.parent().child(name)
}

func (p place) parent() place {
	if p.isRoot() {
		return place{root: filepath.Dir(p.root), follow: true}
	}
	p.rel = p.rel[:max(0, strings.LastIndexByte(p.rel, '/'))]
	return p
}

// errVanished is ENOENT at a place, told apart from that of a hook or the journal.
var errVanished = fmt.Errorf("%w", unix.ENOENT)

// do makes a system call of the *at family on the place.
func (p place) do(operation string, call func(dir int, name string) error) error {
	dir, name, err := p.walk()
	if err == nil {
		err = uninterrupted(func() error { return call(dir, name) })
		closeDirectory(dir)
	}
	if err == unix.ENOENT {
		err = errVanished
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: p.String(), Err: err}
	}
	return nil
}

// walk opens the directory that holds the place.
func (p place) walk() (dir int, name string, err error) {
	dir, name = unix.AT_FDCWD, p.root
	if p.isRoot() {
		return dir, name, nil
	}
	flags := unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	if !p.follow {
		flags |= unix.O_NOFOLLOW
	}
	for next := range strings.SplitSeq(p.rel, "/") {
		var inner int
		err := uninterrupted(func() (err error) {
			inner, err = unix.Openat(dir, name, flags, 0)
			return err
		})
		closeDirectory(dir)
		if isMissing(err) {
			return -1, "", errVanished // also if a link has taken a directory's place
		} else if err != nil {
			return -1, "", err
		}
		dir, name, flags = inner, next, flags|unix.O_NOFOLLOW
	}
	return dir, name, nil
}

func closeDirectory(dir int) {
	if dir != unix.AT_FDCWD {
		_ = unix.Close(dir) // nothing was written through it
	}
}

// open never waits for a FIFO and never takes a terminal.
func (p place) open(flags int, permissions uint32) (handle, error) {
	flags |= unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	if !p.followsLink() {
		flags |= unix.O_NOFOLLOW
	}
	h := handle{at: p}
	err := p.do("open", func(dir int, name string) (err error) {
		h.fd, err = unix.Openat(dir, name, flags, permissions)
		return err
	})
	return h, err
}

// remove removes a name, which if it is a directory's must be empty. One that is
// gone already is no error.
func (p place) remove(k kind) error {
	flags := 0
	if k == directoryKind {
		flags = unix.AT_REMOVEDIR
	}
	err := p.do("remove", func(dir int, name string) error { return unix.Unlinkat(dir, name, flags) })
	if isMissing(err) && k != directoryKind || errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// isMissing reports whether an error means that nothing is at a place.
func isMissing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// uninterrupted repeats a call that a signal cut short, as network filesystems allow.
func uninterrupted(call func() error) error {
	for {
		if err := call(); err != unix.EINTR {
			return err
		}
	}
}

// checkLinks refuses to let another user's link lead a change to what is not theirs.
// A check that finds nothing to change does not pay for it.
func checkLinks(steps []*step) error {
	var checked string
	for _, s := range steps {
		followed := s.have.at.root
		if !s.have.at.follow {
			followed = filepath.Dir(followed)
		}
		if followed == checked {
			continue
		}
		if _, err := links.Resolve(followed); err != nil {
			return err
		}
		checked = followed
	}
	return nil
}

// realPath resolves the links in as much of an absolute path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir == "" {
		return path
	}
	return filepath.Join(realPath(dir), name)
}
