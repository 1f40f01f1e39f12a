package git

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
)

// remove takes away the checkouts that tend made, if all that they hold is the remote's.
// There are several if a link on the way has changed.
func (w *worktree) remove(originals []resource.Saved) error {
	var private, roots []string
	if w.files.KeepsOriginals() {
		roots = []string{w.root}
	}
	for _, saved := range originals {
		if isOfRepository(saved) && w.files.Made(saved.Of.Name) && saved.Of.Name != w.repository() {
			roots = append(roots, filepath.Dir(saved.Of.Name))
		}
	}
	for _, root := range roots {
		if slices.ContainsFunc(w.run.Neighbours().Holders(resource.Path(root)), isStayingCheckout) {
			continue
		}
		there := *w.checkout
		there.Path = root
		made, err := there.open(w.ctx, w.run, git.Remote{})
		if err != nil {
			return err
		}
		work, err := made.localWork()
		if work != "" || err != nil {
			return cmp.Or(made.leave(work, err), w.files.Abandon())
		}
		private = append(private, made.ownFiles()...)
	}
	return w.files.Revert(private...)
}

func isOfRepository(saved resource.Saved) bool {
	return saved.Part == resource.PartWhole && filepath.Base(saved.Of.Name) == ".git"
}

// ownFiles starts with HEAD, so that a removal which is cut short leaves no repository.
func (w *worktree) ownFiles() []string {
	paths := []string{filepath.Join(w.repository(), "HEAD"), w.repository()}
	for _, sub := range w.present {
		paths = append(paths, sub.ownFiles()...)
	}
	return paths
}

// removeWithoutOriginals is for a checkout that the first release made, with some directories.
func (w *worktree) removeWithoutOriginals(made int) error {
	work, err := w.localWork()
	if work != "" || err != nil {
		return w.leave(work, err)
	}
	return w.run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "commit", Before: w.have.Commit}},
		Paths: w.upwards(max(made, 1)),
		Apply: func() error {
			err := w.removeFiles()
			if err == nil {
				err = os.RemoveAll(w.client.GitDir)
			}
			for _, dir := range w.upwards(made) {
				if slices.ContainsFunc(w.run.Neighbours().Holders(resource.Path(dir)), resource.Holder.Stays) || syscall.Rmdir(dir) != nil {
					break
				}
			}
			return err
		},
	})
}

func (w *worktree) localWork() (string, error) {
	if !w.have.Repository {
		return "", nil
	}
	work, err := w.anythingLocal()
	if work != "" || err != nil {
		return work, err
	}
	return w.localCommit(w.client.GitDir)
}

// anythingLocal names something among the files, also of submodules, that no remote has.
func (w *worktree) anythingLocal() (string, error) {
	var options []string
	if !w.files.KeepsOriginals() || w.files.Made(w.root) { // else the directory stays in any case, and may have had others
		options = []string{"--untracked-files=all", "--ignored"}
	}
	changes, err := w.status(options...)
	changes.local = slices.DeleteFunc(changes.local, func(path string) bool {
		real := w.thingAt(path).Name
		_, missing := os.Lstat(real)
		return w.files.KeepsOriginals() && (missing != nil || w.files.MayRevert(real) || w.isOthersWork(path))
	})
	if len(changes.local) > 0 || err != nil {
		return "local changes to " + changes.String(), err
	}
	file, err := w.unwatchedFile()
	if file != "" || err != nil {
		return file + ", whose changes git was told to overlook", err
	}
	return w.findInSubmodules(func(sub *submodule) (string, error) {
		if sub.isEmbedded {
			return "a repository of its own", nil
		}
		return sub.anythingLocal()
	})
}

// localCommit also searches the repositories of submodules, even of former ones.
func (w *worktree) localCommit(gitDir string) (work string, err error) {
	_, err = os.Lstat(filepath.Join(gitDir, "worktrees"))
	if err == nil {
		return "linked worktrees", nil
	}
	client := w.client
	client.GitDir = gitDir
	commit, err := client.Run(w.ctx, "rev-list", "--max-count=1", "--abbrev-commit", "--all", "--not", "--remotes=origin", "--glob=refs/tend/*")
	if commit != "" || err != nil {
		return "the local commit " + commit, err
	}
	err = filepath.WalkDir(filepath.Join(gitDir, "modules"), func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !isRepository(dir) {
			return err
		}
		work, err = w.localCommit(dir)
		if work != "" {
			return cmp.Or(err, fs.SkipAll)
		}
		return cmp.Or(err, fs.SkipDir)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return work, err
}

// unwatchedFile names one that is marked assume-unchanged or skip-worktree, as
// local settings often are.
func (w *worktree) unwatchedFile() (string, error) {
	lines, err := w.filter(nil, "ls-files", "-v")
	for _, line := range lines {
		tag, file, _ := strings.Cut(line, " ")
		if tag == "h" || tag == "s" || tag == "S" && !w.wasSpared(file) {
			return file, err
		}
	}
	return "", err
}
