package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
)

// An original is what was there before a change.
type original struct {
	state
	// Made counts the directories that were missing, from the checkout's own upwards.
	Made int `json:"made,omitempty"`
	// ListsSubmodules is false in what the first release stored, which did not look at them.
	ListsSubmodules bool `json:"lists_submodules,omitempty"`
}

// clone works in place, since the directory may be a mount point or another's to manage.
func (w *worktree) clone(want string) error {
	made, err := w.missingDirectories()
	if err != nil {
		return err
	}
	originals := []resource.Original{{State: original{Made: made}}}
	for _, dir := range w.upwards(made)[min(made, 1):] {
		originals = append(originals, madeParent(dir))
	}
	return w.run.Change(resource.Change{
		Paths: w.upwards(max(made, 1)), Replaced: []string{w.root},
		Diff:      []resource.Diff{{Field: "url", After: w.client.Address}, {Field: "commit", After: want}},
		Originals: originals,
		Outputs:   predicted(want),
		Apply: func() error {
			err := w.create(made, want)
			if err == nil {
				err = w.update(want)
			}
			if entries, _ := os.ReadDir(w.Path); err != nil && len(entries) <= 1 { // no file has been checked out
				defer w.removeDirectories(made)
				return resource.Untouched(errors.Join(err, os.RemoveAll(w.client.GitDir)))
			}
			return err
		},
	})
}

// missingDirectories also refuses a directory that is not fit to clone into.
func (w *worktree) missingDirectories() (count int, err error) {
	for dir := w.Path; ; dir, count = filepath.Dir(dir), count+1 {
		if _, err := os.Lstat(dir); err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	if count > 0 {
		return count, nil
	}
	info, err := os.Lstat(w.Path)
	if err != nil {
		return 0, err
	}
	if !info.IsDir() {
		return 0, fmt.Errorf("%s is a link or a file and not a directory, so it is left alone", w.Path)
	}
	entries, err := os.ReadDir(w.Path)
	if len(entries) > 0 && !w.Force {
		return 0, fmt.Errorf("%s is not empty and not a checkout, so it is left alone; force = true would check out over its files", w.Path)
	}
	return 0, errors.Join(err, w.checkOwner(w.Path, info))
}

// upwards returns the checkout's directory and those above it.
func (w *worktree) upwards(count int) (dirs []string) {
	for dir := w.root; len(dirs) < count; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

func (w *worktree) create(missing int, commit string) error {
	for _, dir := range slices.Backward(w.upwards(missing)) {
		if err := w.makeDirectory(dir); err != nil && (dir == w.root || !errors.Is(err, fs.ErrExist)) {
			return err
		}
	}
	_, err := w.git("init", append([]string{"--quiet", "--template="}, git.ObjectFormat(commit)...)...)
	return err
}

// makeDirectory sets the attributes through a descriptor, where no link can be slipped in.
func (w *worktree) makeDirectory(path string) error {
	if err := os.Mkdir(path, 0o755); err != nil {
		return err
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	if err = dir.Chmod(0o755); err == nil && path == w.root && w.User != "" {
		err = dir.Chown(w.uid, w.gid)
	}
	return errors.Join(err, dir.Close())
}

// removeDirectories goes up until one is in use, also through those that were made for others.
func (w *worktree) removeDirectories(count int) {
	for dir := w.root; count > 0 || dir != w.root && isMadeParent(w.run, dir); dir, count = filepath.Dir(dir), count-1 {
		if slices.ContainsFunc(w.run.Neighbours().Holders(resource.Path(dir)), func(h resource.Holder) bool { return h.Owner && h.Stays() }) {
			return
		}
		err := syscall.Rmdir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
		_ = w.forget(dir) // at worst the state goes on saying that it was missing
	}
}
