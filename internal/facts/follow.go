package facts

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/tend/tend/internal/wait"
)

// Follow calls changed whenever the addresses, the routes, the host name, the CPUs
// or the memory may have changed, until ctx ends. It calls it once as soon as it
// listens, so that a change since the caller's [Gather] is not lost.
//
// It follows what it can: the error, which comes at once, is for a host on which
// that is nothing.
func Follow(ctx context.Context, changed func()) error {
	// A link that goes down takes its IPv4 routes along without a word of them.
	const networkGroups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE
	const kernelGroup = 1
	var polling sync.WaitGroup
	defer polling.Wait()
	news := make(chan struct{}, 1)
	poll := func(source descriptor, hasNews func(fd int) bool) {
		context.AfterFunc(ctx, func() { _ = source.Close() })
		polling.Go(func() {
			wait.Poll(source, func(fd int) {
				if hasNews(fd) {
					wait.Signal(news)
				}
			})
		})
	}
	routes, noRoutes := netlink.Dial(unix.NETLINK_ROUTE, &netlink.Config{Groups: networkGroups})
	if noRoutes == nil {
		poll(routes, drain(isNetworkChange))
	}
	devices, noDevices := netlink.Dial(unix.NETLINK_KOBJECT_UEVENT, &netlink.Config{Groups: kernelGroup})
	if noDevices == nil {
		poll(devices, drain(isHotplug))
	}
	name, noName := os.Open("/proc/sys/kernel/hostname")
	if noName == nil {
		poll(name, func(int) bool { return true })
	} else if noRoutes != nil && noDevices != nil {
		return fmt.Errorf("following the host's facts: %w", errors.Join(noRoutes, noDevices, noName))
	}
	changed()
	for wait.For(ctx, news) == nil {
		changed()
	}
	return nil
}

type descriptor interface {
	syscall.Conn
	io.Closer
}

// drain returns a function that reads all that has come to a socket, and reports whether
// any of it matters. It reads bare datagrams, since a uevent has no netlink header.
func drain(matters func(datagram []byte) bool) func(fd int) bool {
	buffer := make([]byte, 8<<10)
	return func(fd int) (news bool) {
		for {
			n, err := unix.Read(fd, buffer)
			if err != nil && !errors.Is(err, unix.ENOBUFS) {
				return news
			}
			news = news || err != nil || matters(buffer[:n]) // after an overflow, anything may have changed
		}
	}
}

// isNetworkChange skips routes other than the default, which on a router never rest.
func isNetworkChange(message []byte) bool {
	if len(message) < unix.SizeofNlMsghdr+unix.SizeofRtMsg {
		return true
	}
	kind, destinationBits := binary.NativeEndian.Uint16(message[4:]), message[unix.SizeofNlMsghdr+1]
	return kind != unix.RTM_NEWROUTE && kind != unix.RTM_DELROUTE || destinationBits == 0
}

func isHotplug(uevent []byte) bool {
	return bytes.Contains(uevent, []byte("@/devices/system/cpu/")) || bytes.Contains(uevent, []byte("@/devices/system/memory/"))
}
