package git

import (
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/internal/git"
)

// conversionAttributes are those that decide what git writes for a blob.
var conversionAttributes = []string{"text", "crlf", "eol", "ident", "filter", "working-tree-encoding"}

// switchTo checks out a commit by a target, which is its name or a branch with any
// options. Unforced, git itself refuses to overwrite an untracked file.
func (w *worktree) switchTo(commit string, target ...string) error {
	m, err := w.moveOf(commit)
	if err != nil {
		return err
	}
	var spared []string
	for path := range m.spared {
		spared = append(spared, w.thingAt(path).Name)
	}
	return w.files.Write(m.written, spared, func() error { return w.carryOut(m, target) })
}

func (w *worktree) carryOut(m move, target []string) (err error) {
	if w.have.Commit == "" || w.have.Commit == m.commit {
		return w.checkOutSparing(m, target)
	}
	var before map[indexEntry]string
	if slices.ContainsFunc(m.changed, func(path string) bool { return strings.HasSuffix(git.Unquote(path), ".gitattributes") }) {
		before, err = w.conversions()
		if err != nil {
			return err
		}
	}
	err = w.clearFormerSubmodules(m.commit)
	if err != nil {
		return err
	}
	removed, err := w.removeUnnormalized(m.changed)
	if err == nil {
		err = w.checkOutSparing(m, target)
	}
	if err != nil {
		return errors.Join(err, w.rewrite(removed), w.restoreSubmodules())
	}
	return w.reconvert(before)
}

// restoreSubmodules brings back those that were cleared for a checkout that failed.
func (w *worktree) restoreSubmodules() error {
	if len(w.present) == 0 {
		return nil
	}
	return w.updateSubmodules(w.have.Commit)
}

func (w *worktree) checkOut(target []string, forced bool) error {
	option := "--no-overwrite-ignore"
	if forced {
		option = "--force"
		_, _ = w.git("update-index", "-q", "--refresh") // or it rewrites each file whose attributes were set; edits make this fail
	}
	_, err := w.git("checkout", slices.Concat([]string{"--quiet", option}, target, []string{"--"})...)
	return err
}

// removeUnnormalized deletes those that are about to change, which git would take
// for edits and refuse to overwrite.
func (w *worktree) removeUnnormalized(changing []string) ([]indexEntry, error) {
	if w.Force {
		return nil, nil
	}
	found, err := w.status()
	slices.Sort(changing)
	entries := slices.DeleteFunc(found.unnormalized, func(e indexEntry) bool {
		_, changes := slices.BinarySearch(changing, e.path)
		return !changes || w.yields(e.path)
	})
	if len(entries) == 0 || err != nil {
		return nil, err
	}
	_, err = w.filter(pathsOf(entries), "--literal-pathspecs", "rm", "--quiet", "--force", "--pathspec-from-file=-")
	if err != nil {
		return entries, err
	}
	return entries, w.stage(entries)
}

// stage sets entries of the index, and so makes git forget that their files are current.
func (w *worktree) stage(entries []indexEntry) error {
	var lines []string
	for _, e := range entries {
		lines = append(lines, e.String())
	}
	_, err := w.filter(lines, "update-index", "--index-info")
	return err
}

func (w *worktree) rewrite(entries []indexEntry) error {
	if len(entries) == 0 {
		return nil
	}
	err := w.stage(entries)
	if err != nil {
		return err
	}
	_, err = w.filter(pathsOf(entries), "checkout-index", "--force", "--index", "--stdin")
	return err
}

// conversions returns the attributes of each regular file, but for those whose
// changes git was told to overlook.
func (w *worktree) conversions() (map[indexEntry]string, error) {
	lines, err := w.filter(nil, "ls-files", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	var entries []indexEntry
	for _, line := range lines {
		head, path, _ := strings.Cut(line, "\t")
		if strings.HasPrefix(head, "H 100") {
			fields := strings.Fields(head)
			entries = append(entries, indexEntry{mode: fields[1], blob: fields[2], path: path})
		}
	}
	lines, err = w.filter(pathsOf(entries), append([]string{"check-attr", "--cached", "--stdin"}, conversionAttributes...)...)
	if err != nil {
		return nil, err
	}
	found := map[indexEntry]string{}
	for i, line := range lines {
		found[entries[i/len(conversionAttributes)]] += line
	}
	return found, nil
}

// reconvert writes anew the files whose attributes have changed. Git leaves those
// as they are, and would then differ from a fresh clone.
func (w *worktree) reconvert(before map[indexEntry]string) error {
	if before == nil {
		return nil
	}
	after, err := w.conversions()
	if err != nil {
		return err
	}
	var stale []indexEntry
	for entry, attributes := range after {
		if before[entry] != "" && before[entry] != attributes && !w.yields(entry.path) {
			stale = append(stale, entry)
		}
	}
	return w.rewrite(stale)
}

// removeFiles has git remove the files, as their owner, and so only those that it knows.
func (w *worktree) removeFiles() error {
	err := w.clearSubmodules(nil)
	if err != nil {
		return err
	}
	empty, err := w.emptyTree()
	if err != nil {
		return err
	}
	_, err = w.git("read-tree", "--reset", "-u", empty)
	return err
}

func (w *worktree) emptyTree() (string, error) { return w.git("hash-object", "-t", "tree", "--stdin") }
