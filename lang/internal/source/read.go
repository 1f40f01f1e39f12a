// Package source turns users' text files into safely parsed HCL.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// MaxSize is the most bytes one file may hold.
const MaxSize = 64 << 20

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)

// Read returns the content of a regular file of at most MaxSize bytes.
func Read(path string) ([]byte, error) {
	// Look before opening: opening a device can have effects of its own.
	info, err := os.Stat(path)
	if err != nil {
		return nil, readError(path, err)
	}
	if err := checkReadable(info); err != nil {
		return nil, readError(path, err)
	}
	// O_NONBLOCK, in case a FIFO has taken the file's place since.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, readError(path, err)
	}
	defer func() { _ = file.Close() }()
	content, err := readOpen(file)
	if err != nil {
		return nil, readError(path, err)
	}
	return content, nil
}

func readOpen(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if err := checkReadable(info); err != nil {
		return nil, err
	}
	// The size is only a hint: files grow, and those in /proc report none.
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(file, MaxSize+1)); err != nil {
		return nil, err
	}
	if content.Len() > MaxSize {
		return nil, errTooLarge
	}
	return content.Bytes(), nil
}

func checkReadable(info fs.FileInfo) error {
	switch {
	case !info.Mode().IsRegular():
		return fmt.Errorf("is a %s, not a regular file", kindOf(info.Mode()))
	case info.Size() > MaxSize:
		return errTooLarge
	}
	return nil
}

func kindOf(mode fs.FileMode) string {
	switch {
	case mode.IsDir():
		return "directory"
	case mode&fs.ModeNamedPipe != 0:
		return "FIFO"
	case mode&fs.ModeSocket != 0:
		return "socket"
	}
	return "device"
}

func readError(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: "read", Path: path, Err: err}
}

// List returns path if it is a file, and else its wanted entries in order.
func List(path string, wanted func(name string) bool) ([]string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", path)
	} else if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !IsIgnored(name) && wanted(name) {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, err
}

// IsIgnored knows hidden files, and the lock and swap files of editors. Their
// backups have other endings.
func IsIgnored(name string) bool { return strings.IndexByte(".#~", name[0]) >= 0 }
