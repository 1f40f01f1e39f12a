package facts

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A feed is a descriptor that wakes poll(2) when facts may have changed.
type feed struct {
	unix.PollFd
	// matters tells by a datagram whether they may. It is nil with nothing to read.
	matters func(datagram []byte) bool
}

// Follow calls changed whenever the addresses, the routes, the host name, the CPUs
// or the memory may have changed, until ctx ends. It calls it once as soon as it
// listens, so that a change since the caller's [Gather] is not lost.
//
// It follows what it can: the error, which comes at once, is for a host on which
// that is nothing.
func Follow(ctx context.Context, changed func()) error {
	feeds, err := openFeeds()
	if len(feeds) == 0 {
		return fmt.Errorf("following the host's facts: %w", err)
	}
	defer func() {
		for _, f := range feeds {
			_ = unix.Close(int(f.Fd))
		}
	}()
	ended, end, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _, _ = ended.Close(), end.Close() }()
	defer context.AfterFunc(ctx, func() { _ = end.Close() })()

	changed()
	return listen(feeds, int32(ended.Fd()), changed)
}

// listen returns once the descriptor ended hangs up.
func listen(feeds []feed, ended int32, changed func()) error {
	fds := []unix.PollFd{{Fd: ended, Events: unix.POLLIN}}
	for _, f := range feeds {
		fds = append(fds, f.PollFd)
	}
	buffer := make([]byte, 8<<10)
	for {
		_, err := unix.Poll(fds, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || fds[0].Revents != 0 {
			return os.NewSyscallError("poll", err)
		}
		news := false
		for i, f := range feeds {
			news = fds[i+1].Revents != 0 && f.drain(buffer) || news
		}
		if news {
			changed()
		}
	}
}

// drain reads all that has come, and reports whether any of it matters.
func (f feed) drain(buffer []byte) (news bool) {
	if f.matters == nil {
		return true
	}
	for {
		n, err := unix.Read(int(f.Fd), buffer)
		if err != nil {
			return news || !errors.Is(err, unix.EAGAIN) // after an overflow, anything may have changed
		}
		news = news || f.matters(buffer[:n])
	}
}

func openFeeds() (feeds []feed, problems error) {
	add := func(fd int, err error, events int16, matters func([]byte) bool) {
		if problems = errors.Join(problems, err); err == nil {
			feeds = append(feeds, feed{unix.PollFd{Fd: int32(fd), Events: events}, matters})
		}
	}
	// A link that goes down takes its IPv4 routes along without a word of them.
	const networkGroups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE
	const kernelGroup = 1

	fd, err := subscribe(unix.NETLINK_ROUTE, networkGroups)
	add(fd, err, unix.POLLIN, isNetworkNews)
	fd, err = subscribe(unix.NETLINK_KOBJECT_UEVENT, kernelGroup)
	add(fd, err, unix.POLLIN, isHotplug)
	fd, err = unix.Open("/proc/sys/kernel/hostname", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	add(fd, err, unix.POLLPRI, nil)
	return feeds, problems
}

func subscribe(protocol int, groups uint32) (int, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
	if err != nil {
		return -1, os.NewSyscallError("netlink socket", err)
	}
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		_ = unix.Close(fd)
		return -1, os.NewSyscallError("netlink bind", err)
	}
	return fd, nil
}

// isNetworkNews skips routes other than the default, which on a router never rest.
func isNetworkNews(message []byte) bool {
	if len(message) < unix.SizeofNlMsghdr+unix.SizeofRtMsg {
		return true
	}
	kind, destinationBits := binary.NativeEndian.Uint16(message[4:]), message[unix.SizeofNlMsghdr+1]
	return kind != unix.RTM_NEWROUTE && kind != unix.RTM_DELROUTE || destinationBits == 0
}

func isHotplug(uevent []byte) bool {
	return bytes.Contains(uevent, []byte("@/devices/system/cpu/")) || bytes.Contains(uevent, []byte("@/devices/system/memory/"))
}
