package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tend/tend/lang"
)

// Format returns the files at path that are not in canonical form, and unless it
// is only to check, rewrites them. Files with errors stay as they are.
func Format(path string, check bool) (files []string, err error) {
	unformatted, problems := lang.Format(path)
	for _, file := range unformatted {
		if !check {
			if err := rewrite(file.Path, file.Content); err != nil {
				return files, fmt.Errorf("formatting %s: %w", file.Path, err)
			}
		}
		files = append(files, file.Path)
	}
	if problems != nil {
		return files, problems
	}
	return files, nil
}

// rewrite replaces a file's content in one step, so that neither a full disk nor
// an agent that watches it ever meets half a program.
func rewrite(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	staged, err := os.CreateTemp(filepath.Dir(path), ".tend-fmt-")
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	_ = staged.Chown(int(owner.Uid), int(owner.Gid)) // as with any editor, only root can keep another's
	_, err = staged.Write(content)
	if err = errors.Join(err, staged.Chmod(info.Mode().Perm()), staged.Sync(), staged.Close()); err == nil {
		err = os.Rename(staged.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(staged.Name()))
	}
	return nil
}
