package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tend/tend/bench/internal/workload"
)

// tree is W(n) as it should be on disk.
type tree struct {
	root     string
	contents []string
}

func newTree(root string, n int) tree {
	t := tree{root: root, contents: make([]string, n)}
	for i := range n {
		t.contents[i] = workload.Content(i)
	}
	return t
}

func (t tree) size() int              { return len(t.contents) }
func (t tree) directories() int       { return workload.Directories(t.size()) }
func (t tree) directory(d int) string { return filepath.Join(t.root, workload.Directory(d)) }
func (t tree) file(i int) string      { return filepath.Join(t.root, workload.File(i)) }

// verify checks every mode and content, and returns when a file was last written.
func (t tree) verify() (written time.Time, err error) {
	for d := range t.directories() {
		if _, err := checkMode(t.directory(d), fs.ModeDir|workload.DirectoryMode); err != nil {
			return written, err
		}
	}
	for i := range t.size() {
		modified, err := t.verifyFile(i)
		if err != nil {
			return written, err
		}
		if modified.After(written) {
			written = modified
		}
	}
	return written, nil
}

func (t tree) verifyFile(i int) (modified time.Time, err error) {
	path := t.file(i)
	if modified, err = checkMode(path, workload.FileMode); err != nil {
		return modified, err
	}
	content, err := os.ReadFile(path)
	if err == nil && string(content) != t.contents[i] {
		err = fmt.Errorf("%s holds %q, not %q", path, content, t.contents[i])
	}
	return modified, err
}

func checkMode(path string, want fs.FileMode) (modified time.Time, err error) {
	info, err := os.Lstat(path)
	if err != nil {
		return modified, err
	}
	if info.Mode() != want {
		return modified, fmt.Errorf("%s has the mode %v, not %v", path, info.Mode(), want)
	}
	return info.ModTime(), nil
}

// seed writes all but the last file, which is left for a tool to prove itself on.
func (t tree) seed() {
	for d := range t.directories() {
		check(os.Mkdir(t.directory(d), 0o700))
		check(os.Chmod(t.directory(d), workload.DirectoryMode))
	}
	for i, content := range t.contents[:t.size()-1] {
		check(os.WriteFile(t.file(i), []byte(content), 0o600))
		check(os.Chmod(t.file(i), workload.FileMode))
	}
}
