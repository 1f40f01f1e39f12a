package main

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/bench/internal/workload"
)

func repairForever(n int) {
	inotify, err := unix.InotifyInit1(0)
	check(err)
	for d := range workload.Directories(n) {
		_, err := unix.InotifyAddWatch(inotify, workload.Directory(d), unix.IN_MODIFY|unix.IN_ATTRIB|unix.IN_DELETE)
		check(err)
	}
	fmt.Println(`{"event":"converged"}`)
	events := make([]byte, 64<<10)
	for {
		size, err := unix.Read(inotify, events)
		if err != unix.EINTR {
			check(err)
			repairAll(events[:size])
		}
	}
}

func repairAll(events []byte) {
	const header = unix.SizeofInotifyEvent // it ends with the length of the name
	for len(events) > 0 {
		end := header + binary.NativeEndian.Uint32(events[header-4:])
		name := strings.Trim(string(events[header:end]), "f\x00")
		events = events[end:]
		if i, err := strconv.Atoi(name); err == nil && !isRight(i) {
			stage(i, unix.Fsync)
			check(unix.Rename(stagedPath(i), workload.File(i)))
			syncDirectory(workload.Directory(i/workload.PerDirectory), unix.Fsync)
		}
	}
}
