package systemd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemd's NeedDaemonReload looks only at the files that it knows, and in the
// directories that it has seen. These find what that misses.

// hasNewFile reports whether a file now overrides the one that the unit was loaded from.
func (c *connection) hasNewFile(name, loaded string) bool {
	for _, dir := range c.searchPath {
		if strongest, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			known, err := os.Stat(loaded)
			return err == nil && strongest.Mode().IsRegular() && !os.SameFile(strongest, known)
		}
	}
	return false
}

// hasNewDropIn goes by base names, since one drop-in hides another of the same name.
func (c *connection) hasNewDropIn(name string, loaded []string) bool {
	isNew := func(entry os.DirEntry) bool {
		file := entry.Name()
		return entry.Type().IsRegular() && file[0] != '.' && strings.HasSuffix(file, ".conf") &&
			!slices.ContainsFunc(loaded, func(path string) bool { return filepath.Base(path) == file })
	}
	for _, dir := range c.searchPath {
		for _, unit := range Names(name) {
			if entries, _ := os.ReadDir(filepath.Join(dir, unit+".d")); slices.ContainsFunc(entries, isNew) {
				return true
			}
		}
	}
	return false
}

// Names returns those that a unit's files go by: its own, and its template's if it is an instance.
func Names(unit string) []string {
	if prefix, _, ok := strings.Cut(unit, "@"); ok {
		return []string{unit, prefix + "@" + filepath.Ext(unit)}
	}
	return []string{unit}
}
