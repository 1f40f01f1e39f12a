package funcs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/internal/unicodepath"
)

// maxAlternatives bounds what {a,b} groups multiply out to. Each is a walk.
const maxAlternatives = 10_000

// Glob returns the regular files that match a doublestar pattern, as sorted
// slash paths relative to dir. It follows symbolic links, but not in circles.
// A missing directory has no files; one that cannot be read is an error.
func Glob(dir, pattern string) ([]string, error) {
	if err := checkPattern(pattern); err != nil {
		return nil, err
	}
	// doublestar cannot walk upwards, so leading ".." go to the directory.
	up, rest := "", path.Clean("./"+pattern)
	for strings.HasPrefix(rest, "../") {
		up, rest = up+"../", rest[len("../"):]
	}
	dir = unicodepath.Find(dir)
	root := tree(filepath.Join(dir, up))
	var found []string
	err := doublestar.GlobWalk(root, rest, func(name string, entry fs.DirEntry) error {
		if !root.isRegular(name, entry) {
			return nil
		}
		composed, _ := entry.(composedEntry)
		if composed.duplicate != "" {
			return composed.ambiguity(root.path(path.Dir(name)))
		}
		if len(found) == maxElements {
			return errTooMany
		}
		relative, err := filepath.Rel(dir, root.path(name))
		found = append(found, filepath.ToSlash(relative))
		return err
	}, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, err
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

func checkPattern(pattern string) error {
	if !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf("%q is %w", pattern, safeError("not a valid pattern"))
	}
	alternatives := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		alternatives *= 1 + strings.Count(group, ",")
		if alternatives > maxAlternatives {
			return safef("the pattern has more than the limit of %d alternatives", maxAlternatives)
		}
	}
	return nil
}

// A tree is os.DirFS without the links that lead back to where they are.
type tree string

func (t tree) path(name string) string { return unicodepath.Find(filepath.Join(string(t), name)) }

// Open is only for fs.FS: a walk needs just Stat and ReadDir.
func (t tree) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (t tree) Stat(name string) (fs.FileInfo, error) {
	info, err := os.Stat(t.path(name))
	return info, absentIfUnreachable(err)
}

func (t tree) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(t.path(name))
	spellings := map[string]string{}
	for i, entry := range entries {
		composed := composedEntry{DirEntry: entry, name: cty.NormalizeString(entry.Name())}
		composed.duplicate = spellings[composed.name]
		if composed.duplicate != "" && entry.IsDir() { // a file is in the way only if it matches
			return nil, composed.ambiguity(t.path(name))
		}
		entries[i], spellings[composed.name] = composed, entry.Name()
	}
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Type()&fs.ModeSymlink != 0 && t.isAncestor(path.Join(name, entry.Name()))
	}), absentIfUnreachable(err)
}

// A composedEntry has its name as the language spells it, and so as a pattern does.
type composedEntry struct {
	fs.DirEntry
	name string
	// duplicate is the name on disk of an earlier entry that the language spells the same.
	duplicate string
}

func (e composedEntry) Name() string { return e.name }

func (e composedEntry) ambiguity(dir string) error {
	return fmt.Errorf("%+q and %+q in %s differ only in how their accents are encoded; rename one", e.duplicate, e.DirEntry.Name(), dir)
}

// isAncestor reports whether a link leads to a directory on the way to it.
func (t tree) isAncestor(link string) bool {
	target, err := t.Stat(link)
	if err != nil || !target.IsDir() {
		return false
	}
	for dir := link; dir != "."; {
		dir = path.Dir(dir)
		if info, err := t.Stat(dir); err == nil && os.SameFile(info, target) {
			return true
		}
	}
	return false
}

func (t tree) isRegular(name string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.Type().IsRegular()
	}
	info, err := t.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func absentIfUnreachable(err error) error {
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
		return fs.ErrNotExist
	}
	return err
}
