package git

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/internal/fsedit"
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
		return !h.Active() || h.Claims[0].Part == resource.PartUse || h.Claims[0].Part == resource.PartTree
	})
}

func (w *worktree) yields(path string) bool { return w.files.Yields(w.thingAt(path).Name) }

// localChanges is [worktree.status] without the work of other resources, which it lists as claimed.
func (w *worktree) localChanges() (found changes, claimed []string, err error) {
	found, err = w.status()
	claimed = found.recursed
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
	if w.yields(path) || w.files.IsOthersWork(w.thingAt(path).Name) {
		return true
	}
	claimed, err := w.differsAsClaimed(path)
	return claimed && err == nil
}

// differsAsClaimed reports whether a file differs from the commit by no more than others' lines or mode.
func (w *worktree) differsAsClaimed(path string) (bool, error) {
	holders := w.claimants(path)
	if len(holders) == 0 {
		return false, nil
	}
	var rules []lines.Rule
	for _, h := range holders {
		editor, ok := h.Resource.(fsedit.LineEditor)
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
		return actual == committed, err
	}
	committed, gitErr := client.Pipe(w.ctx, "", "cat-file", "--filters", "HEAD:"+name)
	actual, whole, readErr := w.files.Load(w.thingAt(path).Name, maxCompared)
	base, baseErr := lines.Parse(committed)
	now, nowErr := lines.Parse(actual)
	err := errors.Join(gitErr, readErr, baseErr, nowErr)
	if err == nil && (len(committed) >= proc.OutputLimit || !whole) {
		err = errors.New("it is too large to compare")
	}
	return err == nil && lines.SameBut(rules, base, now), err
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
	if err != nil || !slices.ContainsFunc(things, func(t resource.Thing) bool { return strings.HasPrefix(t.Name, w.root+"/") }) {
		return err
	}
	found, err := w.status()
	change := resource.Change{Outputs: predicted(w.have.Commit)}
	var paths []string
	for _, path := range found.local {
		real := w.thingAt(path).Name
		inTheWay := map[string]bool{real: true}
		addBelow(inTheWay, real)
		all := slices.Collect(maps.Keys(inTheWay))
		if w.yields(path) || slices.ContainsFunc(all, func(path string) bool { return !w.files.IsOthersWork(path) }) {
			continue
		}
		claimed, unknown := w.differsAsClaimed(path)
		if !claimed && unknown == nil {
			paths, change.Paths = append(paths, path), append(append(change.Paths, all...), w.withMissingParents(real)...)
		}
	}
	if err != nil || paths == nil {
		return err
	}
	slices.Sort(change.Paths)
	change.Paths = slices.Compact(change.Paths)
	change.Replaced = change.Paths
	change.Diff = []resource.Diff{{Field: "files that tend wrote", Before: changes{local: paths}.String(), After: "as committed"}}
	change.Apply = func() error {
		entries, err := w.entriesIn(w.have.Commit, paths)
		if err != nil {
			return err
		}
		return w.files.Write(change.Paths, nil, func() error { return w.rewrite(entries) })
	}
	return w.run.Change(change)
}

// withMissingParents returns all that git makes in order to write a file.
func (w *worktree) withMissingParents(path string) (paths []string) {
	for ; path != w.root; path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		if paths == nil || err != nil || !info.IsDir() {
			paths = append(paths, path)
		}
	}
	return paths
}
