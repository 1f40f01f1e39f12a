package git

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tend/tend/internal/git"
	"github.com/tend/tend/resources/internal/fsedit"
)

var _ fsedit.Filler = (*checkout)(nil)

// listings remember the files of each checkout for as long as its index stays the same.
type listings struct {
	mu     sync.Mutex
	byPath map[string]listing
}

type listing struct {
	index fs.FileInfo
	// whole has each file and submodule as true, and each directory as false.
	whole map[string]bool
}

// Fills reports whether an entry is git's or is tracked. In doubt it is.
func (c *checkout) Fills(rel string) bool {
	if rel == "" || rel == ".git" || strings.HasPrefix(rel, ".git/") {
		return true
	}
	whole, err := c.listings.of(c)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	_, tracked := whole[rel]
	for dir := path.Dir(rel); dir != "." && !tracked; dir = path.Dir(dir) {
		tracked = whole[dir]
	}
	return tracked
}

func (l *listings) of(c *checkout) (map[string]bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	index, err := os.Stat(filepath.Join(c.Path, ".git", "index"))
	if err != nil {
		return nil, err
	}
	known, ok := l.byPath[c.Path]
	if ok && os.SameFile(known.index, index) && known.index.ModTime().Equal(index.ModTime()) {
		return known.whole, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	owned := *c
	if ownerOf(index) != os.Geteuid() { // as when a directory resource has named the user
		owned.User = cmp.Or(c.User, strconv.Itoa(ownerOf(index)))
	}
	w, _, err := owned.find(ctx, git.Remote{})
	if err != nil {
		return nil, err
	}
	files, err := w.filter(nil, "ls-files")
	if err != nil {
		return nil, err
	}
	whole := make(map[string]bool, len(files))
	for _, name := range files {
		name = git.Unquote(name)
		whole[name] = true
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			whole[dir] = false
		}
	}
	l.byPath[c.Path] = listing{index, whole}
	return whole, nil
}
