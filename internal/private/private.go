// Package private keeps state from other users, and refuses what they could have written.
package private

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// Check fails unless each path is a directory that only this user can enter. What
// lies above may be shared, as /tmp is.
func Check(dirs ...string) error {
	for _, path := range dirs {
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		owner := int(info.Sys().(*syscall.Stat_t).Uid)
		switch {
		case !info.IsDir():
			return fmt.Errorf("%s is not a directory", path)
		case owner != os.Geteuid():
			return fmt.Errorf("%s belongs to the user with id %d: run tend as that user, or choose another --state-dir", path, owner)
		case info.Mode().Perm()&0o077 != 0:
			return &fs.PathError{Op: "other users have access to", Path: path, Err: errors.New("check what it holds, then chmod 0700 it")}
		}
	}
	return nil
}

// Lock returns the lock of a file, which it makes for this user alone. It follows no link.
func Lock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW))
}
