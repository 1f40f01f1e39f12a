package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
)

// An original is what was there before a change.
type original struct {
	state
	// Made counts the directories that were missing, from the checkout's own upwards. Only the
	// first release stored it.
	Made int `json:"made,omitempty"`
	// ListsSubmodules is false in what the first release stored, which did not look at them.
	ListsSubmodules bool `json:"lists_submodules,omitempty"`
}

func (w *worktree) originals() []resource.Original {
	return []resource.Original{{State: original{state: w.have, ListsSubmodules: true}}}
}

// clone works in place, since the directory may be a mount point or another's to manage.
func (w *worktree) clone(want string) error {
	made, err := w.missingDirectories()
	if err != nil {
		return err
	}
	return w.run.Change(resource.Change{
		Paths: append(w.upwards(max(made, 1)), w.repository()), Replaced: []string{w.root},
		Diff:      []resource.Diff{{Field: "url", After: w.client.Address}, {Field: "commit", After: want}},
		Originals: []resource.Original{{State: original{}}},
		Outputs:   predicted(want),
		Apply: func() error {
			err := w.create(want)
			if err == nil {
				want, err = w.prepare(want)
			}
			if err != nil {
				return resource.Untouched(errors.Join(err, w.files.Revert(w.repository())))
			}
			return w.finish(want)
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
	isInTheWay := func(entry fs.DirEntry) bool { return !w.files.Made(filepath.Join(w.root, entry.Name())) }
	if slices.ContainsFunc(entries, isInTheWay) && !w.Force {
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

func (w *worktree) create(commit string) error {
	uid := -1
	if w.User != "" {
		uid = w.uid
	}
	err := w.files.MakeRoot(uid, w.gid)
	if err != nil {
		return err
	}
	return w.files.Write([]string{w.repository()}, nil, func() error {
		_, err := w.git("init", append([]string{"--quiet", "--template="}, git.ObjectFormat(commit)...)...)
		return err
	})
}
