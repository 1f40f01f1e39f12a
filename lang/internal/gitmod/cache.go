package gitmod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/internal/git"
)

// cache is a directory of checkouts, each named by its commit. A checkout appears
// whole, by one rename, and never changes, so processes share it without locks.
type cache string

func openCache(parent string) (cache, error) {
	if parent == "" {
		return "", errors.New("no directory is set")
	}
	if err := os.MkdirAll(filepath.Join(parent, "git"), 0o700); err != nil {
		return "", err
	}
	return existingCache(parent)
}

func existingCache(parent string) (cache, error) {
	dir, err := filepath.Abs(filepath.Join(parent, "git"))
	if err != nil {
		return "", err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	return cache(dir), checkPrivate(dir)
}

// checkPrivate exists because whoever can write to the cache chooses what is run.
func checkPrivate(dir string) error {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if int(stat.Uid) != os.Geteuid() || stat.Mode&0o022 != 0 {
		return fmt.Errorf("another user can write to %s; remove it, or choose another directory", dir)
	}
	return nil
}

func (c cache) path(commit string) string { return filepath.Join(string(c), commit) }

func (c cache) has(commit string) bool {
	if !git.IsCommit(commit) {
		return false
	}
	info, err := os.Lstat(c.path(commit))
	return err == nil && info.IsDir() && (!declaresSubmodules(c.path(commit)) || exists(c.path(commit)+submodulesSuffix))
}

// submodulesSuffix names a file beside a checkout that has its submodules. The first
// release cached checkouts without them, and those are replaced.
const submodulesSuffix = ".submodules"

func declaresSubmodules(tree string) bool { return exists(filepath.Join(tree, ".gitmodules")) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ensure makes the checkout of a commit, or if none is given of the one that the
// source's ref names now, and returns that commit.
func (c cache) ensure(ctx context.Context, src source, commit string) (string, error) {
	commit = cmp.Or(commit, fullCommit(src.ref))
	if c.has(commit) {
		return commit, nil
	}
	scratch, err := os.MkdirTemp(string(c), ".fetch-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }() // what is left of it is never read
	repo := repository{source: src, dir: scratch}
	if commit == "" {
		commit, err = repo.lookUp(ctx)
		if err != nil || c.has(commit) {
			return commit, err
		}
	}
	commit, err = repo.fetch(ctx, commit)
	if err != nil {
		return "", err
	}
	tree := filepath.Join(scratch, "tree")
	err = os.Mkdir(tree, 0o700)
	if err == nil {
		err = repo.export(ctx, commit, tree, 0)
	}
	if err != nil {
		return "", err
	}
	return commit, c.adopt(tree, commit)
}

func fullCommit(ref string) string {
	if commit := strings.ToLower(ref); git.IsCommit(commit) {
		return commit
	}
	return ""
}

// adopt moves a tree into the cache, durably first: after a crash, empty files
// would pass for a module with no resources.
func (c cache) adopt(tree, commit string) error {
	if err := filepath.WalkDir(tree, ignoreUmask); err != nil {
		return err
	}
	dir, err := os.Open(tree)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close()); err != nil {
		return err
	}
	err = os.Rename(tree, c.path(commit))
	if c.has(commit) {
		return nil
	}
	if errors.Is(err, fs.ErrExist) {
		err = unix.Renameat2(unix.AT_FDCWD, tree, unix.AT_FDCWD, c.path(commit), unix.RENAME_EXCHANGE)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(c.path(commit)+submodulesSuffix, nil, 0o600)
}

// ignoreUmask gives a commit the same modes on every host.
func ignoreUmask(path string, entry fs.DirEntry, err error) error {
	if err != nil || entry.Type()&fs.ModeSymlink != 0 {
		return err
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if info.Mode()&0o100 != 0 {
		return os.Chmod(path, 0o755)
	}
	return os.Chmod(path, 0o644)
}

// directoryWithin follows dir, through any links, to a directory of the checkout.
func directoryWithin(checkout, dir string) (string, error) {
	path, err := filepath.EvalSymlinks(filepath.Join(checkout, dir) + "/")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", fmt.Errorf("commit %.12s has no directory %q", filepath.Base(checkout), dir)
	} else if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(checkout, path); err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("the directory %q is a link that leads out of the repository", dir)
	}
	return path, nil
}
