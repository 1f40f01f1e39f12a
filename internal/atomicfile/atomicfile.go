// Package atomicfile replaces the files that tend writes beside a program.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace gives path its content in one step, so that neither a full disk nor an
// agent that watches it ever meets half a file. prepare sets the new file's
// attributes, which until then let only its owner read it.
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
	return nil
}
