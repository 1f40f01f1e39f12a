package git

import (
	"fmt"
	"strings"

	"github.com/tend/tend/internal/git"
)

// maxNamed is how many changed files a message names.
const maxNamed = 5

// changes has paths as git quotes them.
type changes struct {
	local []string
	// unnormalized files are just as git wrote them, and yet it calls them modified:
	// they were committed in a form that their attributes rule out, such as with CRLF.
	unnormalized []indexEntry
	// recursed files differ only by the mode that a directory with recurse gives them.
	recursed []string
}

type indexEntry struct{ mode, blob, path string }

func (e indexEntry) String() string { return e.mode + " " + e.blob + "\t" + e.path }

func pathsOf(entries []indexEntry) (paths []string) {
	for _, e := range entries {
		paths = append(paths, e.path)
	}
	return paths
}

func (c changes) String() string {
	var names []string
	for _, path := range c.local[:min(len(c.local), maxNamed)] {
		names = append(names, git.Unquote(path))
	}
	if len(c.local) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(c.local)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// status leaves out submodules, and untracked files unless the options ask for them.
func (w *worktree) status(options ...string) (found changes, err error) {
	if w.have.Commit == "" && len(options) == 0 {
		return found, nil
	}
	lines, err := w.filter(nil, append([]string{"status", "--porcelain=v2", "--no-renames", "--ignore-submodules=all", "--untracked-files=no"}, options...)...)
	if err != nil {
		return found, err
	}
	// By the first character of a line, how many fields it has. The path is the last.
	fieldCounts := map[byte]int{'1': 9, 'u': 11, '?': 2, '!': 2}
	var modified []indexEntry
	for _, line := range lines {
		fields := strings.SplitN(line, " ", fieldCounts[line[0]])
		switch {
		case len(fields) == 0: // a header
		case strings.HasPrefix(line, "1 .M") && strings.HasPrefix(fields[4], "100") && (fields[4] == fields[5] || w.inheritsMode(fields[8])):
			modified = append(modified, indexEntry{mode: fields[4], blob: fields[7], path: fields[8]})
		default:
			found.local = append(found.local, fields[len(fields)-1])
		}
	}
	return w.sortModified(found, modified)
}

func (w *worktree) inheritsMode(path string) bool { return w.files.InheritsMode(w.thingAt(path).Name) }

// sortModified adds regular files whose content git says has changed.
func (w *worktree) sortModified(found changes, modified []indexEntry) (changes, error) {
	if len(modified) == 0 {
		return found, nil
	}
	client := w.client
	client.Dir = w.Path // where hash-object looks for files
	actual, err := client.Filter(w.ctx, pathsOf(modified), "hash-object", "--no-filters", "--stdin-paths")
	if err != nil {
		return found, err
	}
	for i, entry := range modified {
		pristine := entry.blob
		if actual[i] != pristine && len(found.local) < maxNamed { // past that, only the count could be off
			pristine, err = w.hashAsCheckedOut(entry)
			if err != nil {
				return found, err
			}
		}
		switch {
		case actual[i] != pristine:
			found.local = append(found.local, entry.path)
		case w.inheritsMode(entry.path):
			found.recursed = append(found.recursed, entry.path)
		default:
			found.unnormalized = append(found.unnormalized, entry)
		}
	}
	return found, nil
}

func (w *worktree) hashAsCheckedOut(entry indexEntry) (string, error) {
	client := w.client
	client.Dir = w.Path // where cat-file looks for attributes
	content, err := client.Pipe(w.ctx, "", "cat-file", "--filters", "--path="+git.Unquote(entry.path), entry.blob)
	if err != nil {
		return "", err
	}
	hash, err := client.Pipe(w.ctx, content, "hash-object", "--no-filters", "--stdin")
	return strings.TrimSpace(hash), err
}

// workAtRisk says what leaving the present commit would lose, if anything.
func (w *worktree) workAtRisk() (string, error) {
	changes, _, err := w.localChanges()
	if len(changes.local) > 0 || err != nil || w.have.Commit == "" {
		return prefixed("local changes to ", changes.String()), err
	}
	commit, err := w.git("rev-list", "--max-count=1", "--abbrev-commit", "HEAD", "--not", "--branches", "--tags", "--remotes", "--glob=refs/tend/*")
	if commit != "" || err != nil {
		return "a local commit that no branch holds, " + commit, err
	}
	return w.findInSubmodules(func(sub *submodule) (string, error) { return sub.workAtRisk() })
}
