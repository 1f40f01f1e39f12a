// Package atomicfile writes tend's own files, such as keys and lock files, whole and durably.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write is [Replace] for content that only the file's owner may read.
func Write(path string, content []byte) error {
	return Replace(path, content, func(*os.File) error { return nil })
}

// Replace gives path its content in one step, so that neither a full disk nor an agent
// that watches it ever meets half a file, and a power cut does not bring the old one
// back. prepare may write more, and set the attributes of the new file, which until then
// only its owner can read.
func Replace(path string, content []byte, prepare func(*os.File) error) error {
	staged, err := os.CreateTemp(filepath.Dir(path), ".tend-new-")
	if err != nil {
		return err
	}
	_, err = staged.Write(content)
	if err = errors.Join(err, prepare(staged), staged.Sync(), staged.Close()); err == nil {
		err = os.Rename(staged.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(staged.Name()))
	}
	return SyncName(path)
}

// SyncName makes it durable that a path exists, or no longer does, by syncing its directory.
func SyncName(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) {
		return nil // one may write to a directory that one cannot open
	} else if err != nil {
		return err
	}
	err = dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // the filesystem has no such call
	}
	return errors.Join(err, dir.Close())
}

// MkdirAll is [os.MkdirAll] for private directories, which a power cut must not take away
// with what was synced in them.
func MkdirAll(path string) error {
	var missing []string
	for dir := filepath.Clean(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, err := os.Lstat(dir)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	err := os.MkdirAll(path, 0o700)
	for i := 0; err == nil && i < len(missing); i++ {
		err = SyncName(missing[i])
	}
	return err
}
