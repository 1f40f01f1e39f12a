package git

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/internal/git"
)

// A move is what the checkout of a commit does to the files.
type move struct {
	commit string
	// changed are the files in which the commits differ, and spared those that git must keep off.
	// The renewed among these get the new content afterwards. All are as git quotes them.
	changed         []string
	spared, renewed map[string]bool
	// written has the real paths of all that is made, replaced or removed.
	written []string
}

func (w *worktree) moveOf(commit string) (m move, err error) {
	m = move{commit: commit, spared: map[string]bool{}, renewed: map[string]bool{}}
	written, err := w.compare(&m)
	if err != nil {
		return m, err
	}
	found, claimed, err := w.localChanges()
	overwritten := found.local
	for _, path := range claimed {
		m.spared[path] = true
	}
	for _, path := range m.changed {
		holders := w.claimants(path)
		switch {
		case w.yields(path):
			m.spared[path] = true
			continue
		case m.spared[path]:
			m.renewed[path] = true
		case len(holders) == 0 || w.Force || !w.isUntrackedFile(path):
		case w.run.Cause().Undoing: // which puts the file back next
			m.spared[path] = true
		default:
			return m, w.run.Neighbours().Disagree(holders[0], w.thingAt(path), "its content, now that the repository has that file too")
		}
		overwritten = append(overwritten, path)
	}
	for _, path := range overwritten {
		for _, real := range w.withMissingParents(w.thingAt(path).Name) {
			written[real] = true
		}
	}
	m.written = slices.Sorted(maps.Keys(written))
	return m, err
}

// compare finds the changed files, and returns the directories that may go, and what is in the way of a file.
func (w *worktree) compare(m *move) (removed map[string]bool, err error) {
	from := w.have.Commit
	if from == "" {
		from, err = w.emptyTree()
	}
	if err != nil {
		return nil, err
	}
	lines, err := w.filter(nil, "diff-tree", "-r", "-t", "--no-renames", from, m.commit)
	removed = map[string]bool{}
	for _, line := range lines {
		const treeMode, submoduleMode, noMode = "040000", "160000", "000000"
		head, path, _ := strings.Cut(line, "\t")
		mode := strings.Fields(head)[1]
		was, is := strings.HasPrefix(head, ":"+treeMode), mode == treeMode
		if !was && !is {
			m.changed = append(m.changed, path)
			if mode != submoduleMode && mode != noMode && !w.yields(path) {
				addBelow(removed, w.thingAt(path).Name)
			}
			continue
		}
		if !is {
			removed[w.thingAt(path).Name] = true
		}
	}
	return removed, err
}

func addBelow(paths map[string]bool, dir string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error { // there is seldom one
		if path != dir {
			paths[path] = true
		}
		return err
	})
}

// checkOutSparing runs the checkout such that git keeps off the files of others.
func (w *worktree) checkOutSparing(m move, target []string) error {
	spared := slices.Sorted(maps.Keys(m.spared))
	if len(spared) == 0 {
		return w.checkOut(target, w.Force)
	}
	// Git leaves a file alone if the index has it as the commit does, and says to skip it.
	entries, err := w.stageFrom(m.commit, spared)
	if err == nil {
		_, err = w.filter(pathsOf(entries), "update-index", "--skip-worktree", "--stdin")
	}
	// Unforced, it would still refuse to leave one that the commit drops.
	forced := w.Force || len(entries) < len(spared)
	if err == nil && forced != w.Force {
		err = w.refuseUntracked(m)
	}
	if err == nil {
		err = w.checkOut(target, forced)
	}
	if err != nil {
		return errors.Join(err, w.unstage(spared))
	}
	err = w.stage(entries) // which also ends the skipping
	return errors.Join(err, w.rewrite(slices.DeleteFunc(entries, func(e indexEntry) bool { return !m.renewed[e.path] })))
}

// refuseUntracked does what an unforced checkout would about files that are in the way.
func (w *worktree) refuseUntracked(m move) error {
	untracked, err := w.filter(nil, "ls-files", "--others")
	for _, path := range untracked {
		_, inTheWay := slices.BinarySearch(m.written, w.thingAt(path).Name)
		if inTheWay && !m.spared[path] {
			return fmt.Errorf("the untracked file %s would be overwritten by checkout", git.Unquote(path))
		}
	}
	return err
}

func (w *worktree) emptyIndex() error {
	_, err := w.git("read-tree", "--empty")
	return err
}

func (w *worktree) unstage(paths []string) error {
	if w.have.Commit == "" {
		return w.emptyIndex()
	}
	_, err := w.stageFrom(w.have.Commit, paths)
	return err
}

func (w *worktree) isUntrackedFile(path string) bool {
	committed, _ := w.ask("rev-parse", "--verify", "--quiet", "HEAD:"+git.Unquote(path))
	info, err := os.Lstat(w.thingAt(path).Name)
	return committed == "" && err == nil && !info.IsDir()
}

// wasSpared reports whether git may have been told to skip a file by tend, and not by a person.
func (w *worktree) wasSpared(path string) bool {
	_, missing := os.Lstat(w.thingAt(path).Name)
	touched, _ := w.run.Backups().Touched(w.thingAt(path)) // in doubt it was a person
	return missing != nil && touched || w.isOthersWork(path)
}

// recover clears up after a run that was killed in the middle of a move.
func (w *worktree) recover() error {
	if !w.run.Cause().AfterCrash || w.run.Info().Dry || w.have.Commit == "" {
		return nil
	}
	err := w.stopSkipping()
	if err != nil {
		return err
	}
	found, err := w.status("--untracked-files=all", "--ignored")
	if err != nil {
		return err
	}
	differs := map[string]bool{}
	for _, path := range found.local {
		differs[w.thingAt(path).Name] = true
	}
	return w.files.Recover(func(path string) bool { return !differs[path] })
}

// stopSkipping ends a [worktree.checkOutSparing].
func (w *worktree) stopSkipping() error {
	lines, err := w.filter(nil, "ls-files", "-v")
	var skipped []string
	for _, line := range lines {
		path, isSkipped := strings.CutPrefix(line, "S ")
		if isSkipped && w.wasSpared(path) {
			skipped = append(skipped, path)
		}
	}
	if err != nil || skipped == nil {
		return err
	}
	_, err = w.filter(skipped, "update-index", "--no-skip-worktree", "--stdin")
	return err
}
