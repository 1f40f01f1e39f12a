package manager

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/internal/wait"
)

const lockInterval = 50 * time.Millisecond

// Locked reports whether some process holds one of the locks.
func Locked(paths []string) bool { return slices.ContainsFunc(paths, isLocked) }

// isLocked only asks, and of the fcntl locks that dpkg and rpm use, which gofrs/flock cannot see.
func isLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false // whoever needs the lock will say why it cannot be had
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// AwaitLocks returns once nobody holds any of the locks.
func AwaitLocks(ctx context.Context, paths []string) error {
	for Locked(paths) {
		if err := Pause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Pause waits before another look at a lock.
func Pause(ctx context.Context) error {
	err := wait.Sleep(ctx, lockInterval)
	if err != nil {
		return errors.Join(err, errors.New("another process still holds the package manager's lock"))
	}
	return nil
}
