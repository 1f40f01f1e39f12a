package fsedit

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/links"
)

// A place is a real path, in two parts: the root that the program names, and the rest
// that was found below it. Every system call on it goes through a descriptor of its
// directory, which is opened through no link. So whoever swaps a parent for a link after
// the path was resolved makes the call fail, and cannot redirect it.
type place struct {
	root, rel string
	// follow marks a root that is only read, and may lead through links.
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

func (p place) thing() resource.Thing { return resource.Path(p.String()) }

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
		return place{root: filepath.Dir(p.root), follow: p.follow}
	}
	p.rel = p.rel[:max(0, strings.LastIndexByte(p.rel, '/'))]
	return p
}

var (
	// errVanished is ENOENT at a place, told apart from that of a hook or the journal.
	errVanished = fmt.Errorf("%w", unix.ENOENT)
	// errLinked is what that is where a link has taken a directory's place.
	errLinked = fmt.Errorf("%w", errVanished)
)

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
	if p.followsLink() || p.root == "/" && p.isRoot() {
		return unix.AT_FDCWD, p.root, nil
	}
	above, name := filepath.Split(p.String())
	if !p.follow {
		dir, err = openDirectory(unix.AT_FDCWD, above)
		return dir, name, err
	}
	err = uninterrupted(func() (err error) {
		dir, err = unix.Open(p.root, directoryFlags, 0)
		return err
	})
	if IsMissing(err) {
		return -1, "", errVanished
	} else if err != nil {
		return -1, "", err
	}
	defer closeDirectory(dir)
	inner, err := openDirectory(dir, filepath.Dir(p.rel))
	return inner, name, err
}

const directoryFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

// openDirectory follows no link.
func openDirectory(from int, path string) (dir int, err error) {
	how := unix.OpenHow{Flags: directoryFlags, Resolve: unix.RESOLVE_NO_SYMLINKS}
	err = uninterrupted(func() (err error) {
		dir, err = unix.Openat2(from, path, &how)
		return err
	})
	switch err {
	case unix.ENOSYS, unix.EPERM, unix.ENAMETOOLONG: // before Linux 5.6, under a filter, or deep down
		return openByNames(from, path)
	case unix.ELOOP:
		return -1, errLinked
	case unix.ENOENT, unix.ENOTDIR:
		return -1, errVanished
	}
	return dir, err
}

func openByNames(from int, path string) (dir int, err error) {
	start := "."
	if filepath.IsAbs(path) {
		start = "/"
	}
	dir, err = unix.Openat(from, start, directoryFlags, 0)
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		outer := dir
		err = uninterrupted(func() (err error) {
			dir, err = unix.Openat(outer, name, directoryFlags|unix.O_NOFOLLOW, 0)
			return err
		})
		closeDirectory(outer)
	}
	if err == unix.ENOTDIR { // which a link is too
		return -1, errLinked
	}
	return dir, err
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
	if !p.follow { // in one call, where that works
		how := unix.OpenHow{Flags: uint64(flags), Mode: uint64(permissions), Resolve: unix.RESOLVE_NO_SYMLINKS}
		if fd, err := unix.Openat2(unix.AT_FDCWD, p.String(), &how); err == nil {
			return handle{fd, p}, nil
		}
	}
	err := p.do("open", func(dir int, name string) (err error) {
		h.fd, err = unix.Openat(dir, name, flags, permissions)
		return err
	})
	return h, err
}

// remove removes a name, which if it is a directory's must be empty. One that is
// gone already is no error.
func (p place) remove(k Type) error {
	flags := 0
	if k == TypeDirectory {
		flags = unix.AT_REMOVEDIR
	}
	err := p.do("remove", func(dir int, name string) error { return unix.Unlinkat(dir, name, flags) })
	if IsMissing(err) && k != TypeDirectory || errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// IsMissing reports whether an error means that nothing is at a place.
func IsMissing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// uninterrupted repeats a call that a signal cut short, as network filesystems allow.
func uninterrupted(call func() error) error {
	for {
		if err := call(); err != unix.EINTR {
			return err
		}
	}
}

// Locate returns what is where a path of the program really leads. With follow that is
// past a link at the path too. Another user's link leads only to what that user owns.
func Locate(path string, follow bool) (Entry, error) {
	at := place{root: path}
	found, err := at.find()
	switch {
	case follow && (errors.Is(err, errLinked) || found.Type == TypeLink):
		at.root, err = links.Resolve(path)
	case errors.Is(err, errLinked):
		at.root, err = links.Resolve(filepath.Dir(path))
		at.root = filepath.Join(at.root, filepath.Base(path))
	case IsMissing(err):
		return nothingAt(at), nil
	default:
		return found, err
	}
	if err != nil {
		return Entry{}, err
	}
	return at.inspect()
}

// IsWithin reports whether a clean path is a directory or lies below it.
func IsWithin(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// RealPath resolves the links in as much of an absolute path as exists.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir == "" {
		return path
	}
	return filepath.Join(RealPath(filepath.Clean(dir)), name)
}
