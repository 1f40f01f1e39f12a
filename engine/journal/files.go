package journal

import (
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
)

const filesDir = "originals"

func (b *Bolt) filePath(name string) string { return filepath.Join(b.dir, filesDir, name) }

// SaveFile implements [Journal].
func (b *Bolt) SaveFile(content io.Reader) (string, error) {
	sum := crc32.New(castagnoli)
	path, err := b.store(filesDir, "", io.TeeReader(content, sum), func() string { return suffixFor(sum) })
	return filepath.Base(path), err
}

// suffixFor returns how the name of a saved file ends.
func suffixFor(sum hash.Hash32) string { return fmt.Sprintf(".%08x", sum.Sum32()) }

// OpenFile implements [Journal]. It reads the file once beforehand, since a file
// that is restored in place could not take damage back.
func (b *Bolt) OpenFile(name string) (io.ReadCloser, error) {
	file, err := os.Open(b.filePath(name))
	if err != nil {
		return nil, err
	}
	if want := filepath.Ext(name); want != "" { // an older tend gave none
		sum := crc32.New(castagnoli)
		if _, err = io.Copy(sum, io.NewSectionReader(file, 0, math.MaxInt64)); err == nil && suffixFor(sum) != want {
			err = fmt.Errorf("the saved original %s is damaged: restore it from a backup", file.Name())
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// store asks for the end of the name once the content has been read.
func (b *Bolt) store(subdir, pattern string, content io.Reader, suffix func() string) (string, error) {
	dir := filepath.Join(b.dir, subdir)
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	path := file.Name()
	if _, err = io.Copy(file, content); err == nil {
		err = os.Rename(path, path+suffix())
	}
	if err == nil {
		path += suffix()
		err = errors.Join(file.Sync(), syncDir(dir), syncDir(b.dir))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}

// sweep removes the files that a crash left with no entry to keep them.
func (b *Bolt) sweep() error {
	entries, err := os.ReadDir(filepath.Join(b.dir, filesDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		kept, err := b.Get(Files, entry.Name())
		if err == nil && kept == nil {
			err = os.Remove(b.filePath(entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
