// Package links resolves paths on which other users may have put symbolic links.
package links

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const maxLinks = 40

// Resolve returns where an absolute path leads, which need not exist. Another
// user's link may lead only to what that user owns. Each link is judged as it is
// followed, so taking it away afterwards hides nothing.
func Resolve(path string) (string, error) { return new(walk).from("/", path) }

type walk struct{ followed int }

// from takes a directory whose own path has no links.
func (w *walk) from(dir, path string) (_ string, err error) {
	if filepath.IsAbs(path) {
		dir = "/"
	}
	for name := range strings.SplitSeq(path, "/") {
		dir = filepath.Join(dir, name)
		if info, missing := os.Lstat(dir); missing == nil && info.Mode().Type() == fs.ModeSymlink {
			if dir, err = w.follow(dir); err != nil {
				return "", err
			}
		}
	}
	return dir, nil
}

func (w *walk) follow(link string) (string, error) {
	w.followed++
	if w.followed > maxLinks {
		return "", &fs.PathError{Op: "follow", Path: link, Err: unix.ELOOP}
	}
	target, owner, err := read(link)
	if err != nil {
		return "", &fs.PathError{Op: "follow", Path: link, Err: err}
	}
	end, err := w.from(filepath.Dir(link), target)
	if err == nil && owner != 0 && owner != os.Geteuid() && owner != ownerOf(end) {
		return "", fmt.Errorf("the link %s belongs to user %d, who does not own %s, so it is not followed", link, owner, end)
	}
	return end, err
}

// read goes through a descriptor, so that the target and the owner are of one link.
func read(link string) (target string, owner int, err error) {
	fd, err := unix.Open(link, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", buffer)
	err = cmp.Or(err, unix.Fstat(fd, &stat))
	return string(buffer[:max(n, 0)]), int(stat.Uid), err
}

// ownerOf returns the owner of a path, or of the nearest thing above it that exists.
func ownerOf(path string) int {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil && path != "/" {
		return ownerOf(filepath.Dir(path))
	}
	return int(stat.Uid)
}
