package main

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/bench/internal/workload"
)

func repairForever(n int) error {
	inotify, err := unix.InotifyInit1(0)
	if err != nil {
		return err
	}
	for d := range workload.Directories(n) {
		if _, err := unix.InotifyAddWatch(inotify, workload.Directory(d), unix.IN_MODIFY|unix.IN_ATTRIB|unix.IN_DELETE); err != nil {
			return err
		}
	}
	fmt.Println(`{"event":"converged"}`)
	events := make([]byte, 64<<10)
	for {
		size, err := unix.Read(inotify, events)
		if err == nil {
			err = repairAll(events[:size])
		}
		if err != nil && err != unix.EINTR {
			return err
		}
	}
}

func repairAll(events []byte) error {
	const header = unix.SizeofInotifyEvent // it ends with the length of the name
	for len(events) > 0 {
		end := header + binary.NativeEndian.Uint32(events[header-4:])
		name := strings.Trim(string(events[header:end]), "f\x00")
		events = events[end:]
		if i, err := strconv.Atoi(name); err == nil && !isRight(i) {
			if err := repair(i); err != nil {
				return err
			}
		}
	}
	return nil
}

func repair(i int) error {
	if err := stage(i, unix.Fsync); err != nil {
		return err
	}
	if err := unix.Rename(stagedPath(i), workload.File(i)); err != nil {
		return err
	}
	return withDirectory(workload.Directory(i/workload.PerDirectory), unix.Fsync)
}
