// Floor converges W(N) with only the system calls that the job needs, as durably
// as tend does. No engine can be much faster.
//
//	floor apply|run ROOT N
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/bench/internal/workload"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 || args[0] != "apply" && args[0] != "run" {
		return errors.New("usage: floor apply|run ROOT N")
	}
	n, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}
	if err := os.Chdir(args[1]); err != nil {
		return err
	}
	unix.Umask(0)
	if err := converge(n); err != nil || args[0] == "apply" {
		return err
	}
	return repairForever(n)
}

// converge stages all that differs, syncs, renames, and syncs again.
func converge(n int) error {
	for d := range workload.Directories(n) {
		if err := ensureDirectory(workload.Directory(d)); err != nil {
			return err
		}
	}
	var staged []int
	for i := range n {
		if isRight(i) {
			continue
		}
		if err := stage(i, func(int) error { return nil }); err != nil {
			return err
		}
		staged = append(staged, i)
	}
	if staged == nil {
		return nil
	}
	return commit(staged)
}

func commit(staged []int) error {
	if err := withDirectory(".", unix.Syncfs); err != nil {
		return err
	}
	for _, i := range staged {
		if err := unix.Rename(stagedPath(i), workload.File(i)); err != nil {
			return err
		}
	}
	return withDirectory(".", unix.Syncfs)
}

func ensureDirectory(path string) error {
	var stat unix.Stat_t
	switch err := unix.Lstat(path, &stat); {
	case err != nil:
		return unix.Mkdir(path, workload.DirectoryMode)
	case stat.Mode != unix.S_IFDIR|workload.DirectoryMode:
		return unix.Chmod(path, workload.DirectoryMode)
	}
	return nil
}

func isRight(i int) bool {
	fd, err := unix.Open(workload.File(i), unix.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode != unix.S_IFREG|workload.FileMode {
		return false
	}
	var content [64]byte
	size, err := unix.Read(fd, content[:])
	return err == nil && string(content[:size]) == workload.Content(i)
}

func stagedPath(i int) string { return workload.File(i) + ".new" }

func stage(i int, sync func(fd int) error) error {
	fd, err := unix.Open(stagedPath(i), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, workload.FileMode)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, []byte(workload.Content(i)))
	return errors.Join(err, sync(fd), unix.Close(fd))
}

func withDirectory(path string, use func(fd int) error) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(fd), unix.Close(fd))
}
