package content

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
)

// Materialize makes the directory tree hold just the files of a manifest, from
// chunks that have been fetched. Use one tree for all revisions: paths then stay
// the same, and a file that does not differ is not touched, so no watch fires.
//
// Each file changes in one step, but the tree does not, and nothing is synced: call
// it before each load, also after a restart, while nothing reads the tree.
func (c Cache) Materialize(m Manifest, tree string) error { return c.Advance(nil, m, tree) }

// Since returns the entries that an earlier manifest does not have as they are.
func (m Manifest) Since(earlier Manifest) Manifest {
	had := withParents(earlier)
	return slices.DeleteFunc(slices.Clone(m), func(e Entry) bool { return e.Equal(had[e.Path]) })
}

// Advance is [Cache.Materialize] for a tree that this process has made from an earlier
// manifest. It does not read the files that both have.
func (c Cache) Advance(earlier, m Manifest, tree string) (err error) {
	if err := m.check(); err != nil {
		return err
	}
	if err := os.MkdirAll(tree, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	had, wanted := withParents(earlier), withParents(m)
	if err := removeOthers(root, wanted); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) { // parents come first
		if wanted[name].Equal(had[name]) {
			continue
		}
		if err := c.place(root, wanted[name]); err != nil {
			return fmt.Errorf("unpacking into %s: %w", tree, err)
		}
	}
	return nil
}

func withParents(m Manifest) map[string]Entry {
	entries := make(map[string]Entry, len(m))
	for _, e := range m {
		entries[e.Path] = e
		for dir := path.Dir(e.Path); dir != "." && entries[dir].Path == ""; dir = path.Dir(dir) {
			entries[dir] = Entry{Path: dir, Mode: fs.ModeDir | 0o755}
		}
	}
	return entries
}

// removeOthers also removes what has the wrong type, so no write follows a link.
func removeOthers(root *os.Root, wanted map[string]Entry) error {
	// The root's own listing would stat every entry. The walk follows no link either way.
	return fs.WalkDir(os.DirFS(root.Name()), ".", func(name string, found fs.DirEntry, err error) error {
		if e, ok := wanted[name]; err != nil || name == "." || ok && e.Mode.Type() == found.Type() {
			return err
		}
		if err := root.RemoveAll(name); err != nil || !found.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func (c Cache) place(root *os.Root, e Entry) error {
	info, err := root.Lstat(e.Path)
	there := err == nil
	// The owner must be able to replace it in the next revision.
	mode := e.Mode.Perm() | 0o400
	switch {
	case e.Mode.IsDir():
		mode |= 0o700
		if !there {
			if err := root.Mkdir(e.Path, mode); err != nil {
				return err
			}
		}
	case !e.Mode.IsRegular():
		if target, _ := root.Readlink(e.Path); target == e.Target {
			return nil
		}
		return replace(root, e.Path, func(name string) error { return root.Symlink(e.Target, name) })
	case !there || info.Size() != e.Size || !holds(root, e):
		data, err := c.assemble(e)
		if err != nil {
			return err
		}
		return replace(root, e.Path, func(name string) error {
			return errors.Join(root.WriteFile(name, data, 0o600), root.Chmod(name, mode))
		})
	}
	if there && info.Mode().Perm() == mode {
		return nil
	}
	return root.Chmod(e.Path, mode)
}

func holds(root *os.Root, e Entry) bool {
	data, err := root.ReadFile(e.Path)
	return err == nil && slices.Equal(Chunks{}.Add(e.Path, e.Mode, data).Chunks, e.Chunks)
}

func (c Cache) assemble(e Entry) ([]byte, error) {
	data := make([]byte, 0, e.Size)
	for _, hash := range e.Chunks {
		chunk, err := c.read(hash)
		if err != nil {
			return nil, err
		}
		if data = append(data, chunk...); int64(len(data)) > e.Size {
			break
		}
	}
	if int64(len(data)) != e.Size {
		return nil, fmt.Errorf("the chunks of %q do not add up to its size", e.Path)
	}
	return data, nil
}

// replace makes the new one at the top of the tree, where no resource watches.
func replace(root *os.Root, name string, create func(temporary string) error) error {
	temporary := ".new-" + rand.Text()
	err := create(temporary)
	if err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary) // or the next call does
	}
	return err
}
