package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tend/tend/internal/atomicfile"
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

// rewrite replaces a file's content, and keeps its mode, its owner and any link to it.
func rewrite(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return atomicfile.Replace(path, content, func(staged *os.File) error {
		owner := info.Sys().(*syscall.Stat_t)
		_ = staged.Chown(int(owner.Uid), int(owner.Gid)) // as with any editor, only root can keep another's
		return staged.Chmod(info.Mode().Perm())
	})
}
