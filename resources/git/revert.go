package git

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
)

// revert never discards local work, even with force.
func (w *worktree) revert(was original) error {
	if !was.ListsSubmodules {
		was.Submodules = w.have.Submodules
	}
	switch {
	case !w.have.Repository:
		return nil
	case !was.Repository:
		return w.remove(was.Made)
	case was.state == w.have:
		return nil
	}
	if work, err := w.workAtRisk(); work != "" || err != nil {
		return w.leave(work, err)
	}
	return w.run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "commit", Before: w.have.Commit, After: was.Commit}},
		Paths: []string{w.root},
		Apply: func() error { return w.returnTo(was.state) },
	})
}

func (w *worktree) leave(work string, err error) error {
	if err == nil {
		w.run.Warn("%s is left as it is, since it has %s", w.Path, work)
	}
	return err
}

func (w *worktree) returnTo(was state) error {
	tip, err := w.commitOf("refs/heads/" + was.Branch)
	switch {
	case err != nil:
	case was.Commit == "":
		w.run.Warn("%s keeps its files, since it had no commit to return to", w.Path)
	case tip != "":
		err = w.switchTo(tip, was.Branch)
	default:
		err = w.switchTo(was.Commit, "--detach", was.Commit)
	}
	if err == nil && w.run.Cause().Undoing && was.Commit != "" && tip == "" {
		_, err = w.git("update-ref", ownRef, was.Commit)
	}
	if err != nil {
		return err
	}
	err = w.setOrigin(was.Origin)
	if err != nil || was.Commit == "" {
		return err
	}
	return w.returnSubmodules(was)
}

// returnSubmodules checks out again those that were, and clears the others.
func (w *worktree) returnSubmodules(was state) error {
	err := w.inspect()
	if err != nil {
		return err
	}
	w.pinned = map[string]string{}
	for line := range strings.Lines(was.Submodules) {
		commit, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		w.pinned[path] = commit
	}
	err = w.clearFormerSubmodules(w.have.Commit)
	if err != nil || len(w.pinned) == 0 {
		return err
	}
	w.client.Remote, err = git.ParseRemote(cmp.Or(was.Origin, w.Path), w.Path)
	if err == nil {
		err = w.fetchSubmodules(w.have.Commit)
	}
	if err != nil {
		return err
	}
	return w.updateSubmodules(w.have.Commit)
}

// remove takes away a checkout that tend made, if all that it holds is the remote's.
func (w *worktree) remove(made int) error {
	work, err := w.anythingLocal()
	if work == "" && err == nil {
		work, err = w.localCommit(w.client.GitDir)
	}
	if work != "" || err != nil {
		return w.leave(work, err)
	}
	return w.run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "commit", Before: w.have.Commit}},
		Paths: []string{w.root},
		Apply: func() error {
			err := w.removeFiles()
			if err != nil {
				return err
			}
			defer w.removeDirectories(made)
			return os.RemoveAll(w.client.GitDir)
		},
	})
}

// anythingLocal names something among the files, also of submodules, that no remote has.
func (w *worktree) anythingLocal() (string, error) {
	changes, err := w.status("--untracked-files=normal", "--ignored")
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
		if tag == "h" || tag == "s" || tag == "S" {
			return file, err
		}
	}
	return "", err
}
