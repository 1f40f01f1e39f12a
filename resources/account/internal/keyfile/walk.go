package keyfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// openDir opens a directory by its absolute path, one name at a time. Of the links
// on the way it follows only those that nobody else can have put there.
func openDir(dir string) (*os.File, error) {
	root, err := os.OpenFile("/", unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	return walk(root, strings.Split(dir, "/"), maxLinks)
}

// walk closes the directory that it starts from, unless that is the result.
func walk(from *os.File, names []string, linksLeft int) (*os.File, error) {
	if len(names) == 0 {
		return from, nil
	}
	defer func() { _ = from.Close() }()
	next, target, err := step(from, cmp.Or(names[0], "."))
	names = names[1:]
	switch {
	case err != nil || target == "":
	case linksLeft == 0:
		err = &fs.PathError{Op: "open", Path: from.Name(), Err: unix.ELOOP}
	case path.IsAbs(target):
		next, err = os.OpenFile("/", unix.O_PATH, 0)
	default:
		next, err = openAt(from, ".", unix.O_PATH)
	}
	if err != nil {
		return nil, err
	}
	if target != "" {
		names, linksLeft = append(strings.Split(target, "/"), names...), linksLeft-1
	}
	return walk(next, names, linksLeft)
}

// step returns either the directory of that name or the target of a trusted link.
func step(dir *os.File, name string) (next *os.File, target string, err error) {
	if next, err = openAt(dir, name, unix.O_PATH); err != nil {
		return nil, "", err
	}
	entry, err := stat(next)
	if err == nil && entry.Mode&unix.S_IFMT == unix.S_IFDIR {
		return next, "", nil
	}
	defer func(link *os.File) { _ = link.Close() }(next)
	parent, parentErr := stat(dir)
	switch {
	case err != nil || parentErr != nil:
		return nil, "", errors.Join(err, parentErr)
	case entry.Mode&unix.S_IFMT != unix.S_IFLNK:
		return nil, "", fmt.Errorf("%s is not a directory", next.Name())
	case !isTrusted(entry.Uid) || !isTrusted(parent.Uid):
		return nil, "", fmt.Errorf("%s is a link that a user controls, so it is not followed", next.Name())
	}
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(next.Fd()), "", buffer)
	return nil, string(buffer[:max(n, 0)]), err
}

func isTrusted(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }

// openAt never follows a link, and never waits for a FIFO.
func openAt(dir *os.File, name string, flags int) (*os.File, error) {
	full := path.Join(dir.Name(), name)
	fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: full, Err: err}
	}
	return os.NewFile(uintptr(fd), full), nil
}

func stat(file *os.File) (info unix.Stat_t, err error) {
	err = unix.Fstat(int(file.Fd()), &info)
	return info, err
}
