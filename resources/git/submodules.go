package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
)

// A submodule is a checkout within a checkout, and is kept by the same rules.
type submodule struct {
	*worktree
	declared git.Submodule
	// isEmbedded says that its repository lies in its directory, and not in the parent's.
	isEmbedded bool
	// foreign says that another user owns a directory on the way to it.
	foreign error
}

// declaredIn leaves out those that another resource checks out.
func (w *worktree) declaredIn(commit string) ([]git.Submodule, error) {
	if !w.Submodules || commit == "" {
		return nil, nil
	}
	declared, err := w.client.Submodules(w.ctx, commit)
	if len(declared) > 0 && w.depth >= git.MaxSubmoduleDepth {
		return nil, git.ErrTooDeep
	}
	if w.pinned != nil {
		for i, s := range declared {
			declared[i].Commit = w.pinned[s.Path]
		}
	}
	return slices.DeleteFunc(declared, func(s git.Submodule) bool {
		return s.Commit == "" || w.run.Neighbours().Managed(checkoutAt(filepath.Join(w.Path, s.Path)))
	}), err
}

func checkoutAt(dir string) resource.Thing { return resource.Thing{Space: "checkout", Name: dir} }

// child returns a submodule of which nothing is known yet, not even its remote.
func (w *worktree) child(s git.Submodule) *submodule {
	c := &checkout{Path: filepath.Join(w.Path, s.Path), Ref: s.Commit, Force: w.Force, Submodules: true, User: w.User}
	return &submodule{declared: s, worktree: &worktree{
		checkout: c, root: filepath.Join(w.root, s.Path), ctx: w.ctx, run: w.run, files: w.files, client: c.clientOf(git.Remote{}), uid: w.uid, gid: w.gid, depth: w.depth + 1,
	}}
}

// connect gives a submodule its remote.
func (w *worktree) connect(sub *submodule) (err error) {
	sub.client.Remote, err = w.client.Submodule(sub.declared.URL)
	return sub.blame(err)
}

func (s *submodule) blame(err error) error {
	if err != nil {
		return fmt.Errorf("submodule %q: %w", s.declared.Path, err)
	}
	return nil
}

func (w *worktree) inspectSubmodules() error {
	w.present = nil
	declared, _ := w.declaredIn(w.have.Commit) // a bad .gitmodules must not keep the checkout from leaving it
	for _, s := range declared {
		sub, err := w.openSubmodule(s)
		if err != nil {
			return err
		}
		if sub.have.Repository {
			w.present = append(w.present, sub)
			w.have.Submodules += sub.have.Commit + " " + s.Path + "\n"
		}
	}
	return context.Cause(w.ctx)
}

// openSubmodule follows no link, and lets git read nothing that another user could replace.
func (w *worktree) openSubmodule(s git.Submodule) (*submodule, error) {
	sub := w.child(s)
	var info fs.FileInfo
	at := w.Path
	for _, name := range append(strings.Split(s.Path, "/"), ".git") {
		if info != nil && !info.IsDir() {
			return sub, nil
		}
		at = filepath.Join(at, name)
		var err error
		info, err = os.Lstat(at)
		if errors.Is(err, fs.ErrNotExist) {
			return sub, nil
		}
		if err != nil {
			return nil, err
		}
		if ownerOf(info) != 0 || name == ".git" {
			sub.foreign = cmp.Or(sub.foreign, w.checkOwner(at, info))
		}
	}
	if sub.foreign != nil {
		return nil, sub.foreign
	}
	sub.isEmbedded = info.IsDir()
	return sub, sub.blame(sub.inspect())
}

func (w *worktree) presentAs(s git.Submodule) *submodule {
	for _, sub := range w.present {
		if sub.declared.Path == s.Path && (sub.declared.Name == s.Name || sub.isEmbedded) {
			return sub
		}
	}
	return nil
}

// findInSubmodules returns the first answer that is not empty.
func (w *worktree) findInSubmodules(find func(*submodule) (string, error)) (string, error) {
	for _, sub := range w.present {
		found, err := find(sub)
		if found != "" || err != nil {
			return found + " in the submodule " + sub.declared.Path, sub.blame(err)
		}
	}
	return "", nil
}

func (w *worktree) submoduleDrift() (diffs []resource.Diff, err error) {
	declared, err := w.declaredIn(w.have.Commit)
	for _, s := range declared {
		sub := w.presentAs(s)
		if sub == nil {
			sub = w.child(s)
		}
		drift, err := sub.drift(s.Commit)
		if err == nil && !sub.have.Repository {
			err = sub.refuseFiles()
		}
		if err != nil {
			return nil, err
		}
		for _, diff := range drift {
			diff.Item = path.Join(s.Path, diff.Item)
			diffs = append(diffs, diff)
		}
	}
	return diffs, err
}

// refuseFiles guards the directory of a submodule that is not checked out.
func (s *submodule) refuseFiles() error {
	entries, _ := os.ReadDir(s.Path) // git makes one that is missing
	if len(entries) > 0 && !s.Force {
		return fmt.Errorf("%s is a submodule's place and holds other files, so it is left alone; force = true would check out over them, "+
			"and submodules = false would leave them", s.Path)
	}
	return nil
}
