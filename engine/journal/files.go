package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	filesDir   = "originals"
	rescuedDir = "rescued"
)

func (b *Bolt) filePath(name string) string { return filepath.Join(b.dir, filesDir, name) }

// SaveFile implements [Journal].
func (b *Bolt) SaveFile(content io.Reader) (string, error) {
	path, err := b.store(filesDir, "", content)
	return filepath.Base(path), err
}

// OpenFile implements [Journal].
func (b *Bolt) OpenFile(name string) (io.ReadCloser, error) { return os.Open(b.filePath(name)) }

// Rescue implements [Journal].
func (b *Bolt) Rescue(name string, content io.Reader) (string, error) {
	_, base := filepath.Split(name)
	base = strings.ToValidUTF8(base[:min(len(base), 128)], "")
	return b.store(rescuedDir, base+"."+time.Now().UTC().Format("20060102T150405Z")+".*", content)
}

func (b *Bolt) store(subdir, pattern string, content io.Reader) (string, error) {
	dir := filepath.Join(b.dir, subdir)
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	if err == nil {
		err = errors.Join(file.Sync(), syncDir(dir), syncDir(b.dir))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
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
