package git

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/internal/lines"
)

// A checkout yields to what is claimed within it. A file whose content another resource has
// is never written. One of which others have lines or the mode follows the repository, and
// they then set those again. Paths here are as git quotes them.

// maxCompared is the largest file whose lines are compared.
const maxCompared = 16 << 20

func (w *worktree) thingAt(path string) resource.Thing {
	return resource.Path(filepath.Join(w.root, git.Unquote(path)))
}

func (w *worktree) claimants(path string) []resource.Holder {
	return slices.DeleteFunc(w.run.Neighbours().Holders(w.thingAt(path)), func(h resource.Holder) bool {
		return !h.Stays() || h.Claims[0].Part == resource.PartUse || h.Claims[0].Part == resource.PartTree
	})
}

func holdsData(h resource.Holder) bool {
	state, _ := h.Want(resource.PartState)
	return state == resource.WantAbsent || state != resource.WantDirectory && (h.Holds(resource.PartContent) || h.Holds(resource.PartTarget))
}

// localChanges is [worktree.status] without the work of other resources, which it lists as claimed.
func (w *worktree) localChanges() (found changes, claimed []string, err error) {
	found, err = w.status()
	found.local = slices.DeleteFunc(found.local, func(path string) bool {
		if !w.isOthersWork(path) {
			return false
		}
		claimed = append(claimed, path)
		return true
	})
	return found, claimed, err
}

// isOthersWork is false if that cannot be told, so that an edit is never overlooked.
func (w *worktree) isOthersWork(path string) bool {
	holders := w.claimants(path)
	if len(holders) == 0 || slices.ContainsFunc(holders, holdsData) {
		return len(holders) > 0
	}
	var rules []lines.Rule
	for _, h := range holders {
		editor, ok := h.Resource.(file.LineEditor)
		if ok {
			rules = append(rules, editor.Lines().Rule)
		}
	}
	client := w.client
	client.Dir = w.Path
	name := git.Unquote(path)
	if rules == nil {
		committed, _ := w.ask("rev-parse", "--verify", "--quiet", "HEAD:"+name)
		actual, err := client.Run(w.ctx, "hash-object", "--", name)
		return err == nil && actual == committed
	}
	committed, gitErr := client.Pipe(w.ctx, "", "cat-file", "--filters", "HEAD:"+name)
	actual, readErr := readRegular(w.thingAt(path).Name)
	base, baseErr := lines.Parse(committed)
	now, nowErr := lines.Parse(string(actual))
	return errors.Join(gitErr, readErr, baseErr, nowErr) == nil && lines.SameBut(rules, base, now)
}

func readRegular(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	return io.ReadAll(io.LimitReader(f, maxCompared))
}

// sparing runs a checkout of a commit, such that git keeps off the files of others.
func (w *worktree) sparing(commit string, changed []string, checkOut func() error) error {
	spared, renewed, err := w.filesToSpare(changed)
	if err != nil {
		return err
	}
	if len(spared) == 0 {
		return checkOut()
	}
	// Git leaves a file alone if the index has it as the commit does, and says to skip it.
	entries, err := w.stageFrom(commit, spared)
	if err == nil {
		_, err = w.filter(pathsOf(entries), "update-index", "--skip-worktree", "--stdin")
	}
	if err == nil {
		err = checkOut()
	}
	if err != nil {
		_, stageErr := w.stageFrom(w.have.Commit, spared)
		return errors.Join(err, stageErr)
	}
	err = w.stage(entries) // which also ends the skipping
	return errors.Join(err, w.rewrite(slices.DeleteFunc(entries, func(e indexEntry) bool { return !renewed[e.path] })))
}

// filesToSpare also tells which of them get the new content afterwards.
func (w *worktree) filesToSpare(changed []string) (spared []string, renewed map[string]bool, err error) {
	_, claimed, err := w.localChanges()
	all, renewed := map[string]bool{}, map[string]bool{}
	for _, path := range claimed {
		all[path] = true
	}
	for _, path := range changed {
		holders := w.claimants(path)
		switch {
		case slices.ContainsFunc(holders, holdsData):
			all[path] = true
		case all[path]:
			renewed[path] = true
		case len(holders) > 0 && !w.Force && w.isUntrackedFile(path):
			return nil, nil, w.run.Neighbours().Disagree(holders[0], w.thingAt(path), "its content, now that the repository has that file too")
		}
	}
	return slices.Sorted(maps.Keys(all)), renewed, err
}

func (w *worktree) isUntrackedFile(path string) bool {
	committed, _ := w.ask("rev-parse", "--verify", "--quiet", "HEAD:"+git.Unquote(path))
	info, err := os.Lstat(w.thingAt(path).Name)
	return committed == "" && err == nil && !info.IsDir()
}

// entriesIn returns those of the paths that are files in a commit.
func (w *worktree) entriesIn(commit string, paths []string) (entries []indexEntry, err error) {
	listed, err := w.filter(nil, "ls-tree", "-r", "--full-tree", commit)
	paths = slices.Sorted(slices.Values(paths))
	for _, line := range listed {
		head, path, _ := strings.Cut(line, "\t")
		_, wanted := slices.BinarySearch(paths, path)
		if wanted {
			fields := strings.Fields(head)
			entries = append(entries, indexEntry{mode: fields[0], blob: fields[2], path: path})
		}
	}
	return entries, err
}

// stageFrom makes the index agree with a commit about some paths.
func (w *worktree) stageFrom(commit string, paths []string) ([]indexEntry, error) {
	entries, err := w.entriesIn(commit, paths)
	if err != nil {
		return nil, err
	}
	removals := make([]indexEntry, len(paths))
	for i, path := range paths {
		removals[i] = indexEntry{mode: "0", blob: strings.Repeat("0", len(commit)), path: path}
	}
	return entries, w.stage(append(removals, entries...))
}

// takeBack restores the tracked files that other resources wrote and have since let go of.
func (w *worktree) takeBack() error {
	things, err := w.run.Backups().Things()
	things = slices.DeleteFunc(things, func(t resource.Thing) bool {
		return !t.IsPath() || !strings.HasPrefix(t.Name, w.root+"/") || len(w.run.Neighbours().Holders(t)) > 0
	})
	if err != nil || len(things) == 0 {
		return err
	}
	found, err := w.status()
	change := resource.Change{Outputs: predicted(w.have.Commit)}
	var paths []string
	for _, path := range found.local {
		if slices.Contains(things, w.thingAt(path)) && isAsWritten(w.run, w.thingAt(path)) {
			paths, change.Paths = append(paths, path), append(change.Paths, w.thingAt(path).Name)
		}
	}
	if err != nil || paths == nil {
		return err
	}
	change.Diff = []resource.Diff{{Field: "files that tend wrote", Before: changes{local: paths}.String(), After: "as committed"}}
	change.Apply = func() error {
		entries, err := w.entriesIn(w.have.Commit, paths)
		if err == nil {
			err = w.rewrite(entries)
		}
		for i := 0; err == nil && i < len(change.Paths); i++ {
			err = w.forget(change.Paths[i])
		}
		return err
	}
	return w.run.Change(change)
}

func (w *worktree) forget(path string) error {
	all, err := w.run.Backups().OriginalsOf(resource.Path(path))
	for _, saved := range all {
		err = errors.Join(err, w.run.Backups().Forget(saved))
	}
	return err
}
