package main

import (
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// reactionTimeout is how long an agent has to put a file right.
const reactionTimeout = 30 * time.Second

// observer times an agent's reactions by inotify, so that it takes no CPU from them.
type observer struct{ inotify int }

func newObserver() observer {
	return observer{must(unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK))}
}

func (o observer) close() { _ = unix.Close(o.inotify) }

func (o observer) watch(file string) {
	must(unix.InotifyAddWatch(o.inotify, filepath.Dir(file), unix.IN_MOVED_TO))
}

// timeReaction measures from a provocation to the rename that makes file i right.
func (o observer) timeReaction(s *site, i int, provoke func() error) time.Duration {
	o.watch(s.file(i))
	started := time.Now()
	check(provoke())
	for {
		s.check(o.awaitRename(s.file(i), started))
		if _, err := s.verifyFile(i); err == nil {
			return time.Since(started)
		}
	}
}

// timeValue measures from a put until the last host has the value.
func timeValue(hosts []host, put func(value string), value string) time.Duration {
	o := newObserver()
	defer o.close()
	for _, h := range hosts {
		o.watch(h.valueFile())
	}
	started := time.Now()
	put(value)
	for _, h := range hosts {
		for !h.holds(value) {
			check(o.awaitRename(h.valueFile(), started))
		}
	}
	return time.Since(started)
}

func (o observer) awaitRename(file string, since time.Time) error {
	var events [4096]byte
	for time.Since(since) < reactionTimeout {
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(o.inotify), Events: unix.POLLIN}}, 1000)
		if err == nil {
			_, err = unix.Read(o.inotify, events[:])
		}
		if err != unix.EINTR && err != unix.EAGAIN {
			return err
		}
	}
	return fmt.Errorf("nothing happened to %s within %s", file, reactionTimeout)
}
