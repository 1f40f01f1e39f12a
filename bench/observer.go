package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// reactionTimeout is how long an agent has to put a file right.
const reactionTimeout = 30 * time.Second

// observer times an agent's reactions by inotify, so that it takes no CPU from them.
type observer struct{ inotify int }

func withObserver(use func(observer) error) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return fmt.Errorf("inotify: %w", err)
	}
	return errors.Join(use(observer{fd}), unix.Close(fd))
}

// timeReaction measures from a provocation to the rename that makes file i right.
func (o observer) timeReaction(t tree, i int, provoke func() error) (time.Duration, error) {
	if _, err := unix.InotifyAddWatch(o.inotify, filepath.Dir(t.file(i)), unix.IN_MOVED_TO); err != nil {
		return 0, fmt.Errorf("inotify: %w", err)
	}
	started := time.Now()
	if err := provoke(); err != nil {
		return 0, err
	}
	for {
		if err := o.awaitRename(started.Add(reactionTimeout)); err != nil {
			return 0, fmt.Errorf("waiting for %s: %w", t.file(i), err)
		}
		if _, err := t.verifyFile(i); err == nil {
			return time.Since(started), nil
		}
	}
}

func (o observer) awaitRename(deadline time.Time) error {
	var events [4096]byte
	for time.Now().Before(deadline) {
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(o.inotify), Events: unix.POLLIN}}, 1000)
		if err == nil {
			_, err = unix.Read(o.inotify, events[:])
		}
		if err != unix.EINTR && err != unix.EAGAIN {
			return err
		}
	}
	return fmt.Errorf("nothing happened within %s", reactionTimeout)
}
