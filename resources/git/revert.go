package git

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
	"github.com/tend/tend/resources/internal/fsedit"
)

// Revert never discards local work, even with force.
func (c *checkout) Revert(ctx context.Context, run resource.Run) error {
	originals, err := run.Backups().Originals()
	var was *original
	if err == nil && len(originals) > 0 && originals[0].Of == (resource.Thing{}) { // the others are those of paths
		err = originals[0].Decode(&was)
	}
	if err != nil {
		return err
	}
	if was == nil && !slices.ContainsFunc(originals, isOfRepository) || was == nil && run.Cause().Undoing {
		return fsedit.NewExternalTree(ctx, run, run.Neighbours().Path()).Revert()
	}
	unforced := *c
	unforced.Path, unforced.Force = cmp.Or(run.Neighbours().Path(), c.Path), false
	unforced.Submodules = c.Submodules || was == nil || !was.Repository // a removal must see what is local in them
	w, err := unforced.open(ctx, run, git.Remote{})
	switch {
	case err != nil:
		return err
	case run.Cause().Undoing:
		return w.undo(*was)
	case slices.ContainsFunc(run.Neighbours().Holders(resource.Path(w.root)), isStayingCheckout):
		return nil
	case w.files.KeepsOriginals() || !w.have.Repository:
		return w.remove(originals)
	case was == nil:
		return nil
	case !was.Repository:
		return w.removeWithoutOriginals(was.Made)
	}
	return w.revert(*was)
}

func isStayingCheckout(h resource.Holder) bool {
	_, ok := h.Resource.(*checkout)
	return ok && h.Stays()
}

// undo has git return to its commit, and then puts back each file just as it was.
func (w *worktree) undo(was original) error {
	if !was.Repository {
		return w.files.Revert(w.ownFiles()...)
	}
	err := w.revert(was)
	if err != nil {
		return err
	}
	return w.files.Revert()
}

func (w *worktree) revert(was original) error {
	if !was.ListsSubmodules {
		was.Submodules = w.have.Submodules
	}
	if !w.have.Repository || was.state == w.have {
		return nil
	}
	work, err := w.workAtRisk()
	if work != "" || err != nil {
		return w.leave(work, err)
	}
	paths, err := w.foreseen(was.Commit)
	if err != nil {
		return err
	}
	return w.run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "commit", Before: w.have.Commit, After: was.Commit}},
		Paths: paths, Replaced: []string{w.root}, Originals: w.originals(),
		Apply: func() error { return w.returnTo(was.state) },
	})
}

func (w *worktree) leave(work string, err error) error {
	if err == nil {
		w.run.Warn("%s is left as it is, since it has %s", w.Path, work)
	}
	return err
}

func (w *worktree) returnTo(was state) error {
	tip, err := w.commitOf("refs/heads/" + was.Branch)
	switch {
	case err != nil:
	case was.Commit == "" && w.run.Cause().Undoing: // the files are put back next
		_, err = w.git("symbolic-ref", "HEAD", "refs/heads/"+was.Branch)
		err = errors.Join(err, w.emptyIndex())
	case was.Commit == "":
		w.run.Warn("%s keeps its files, since it had no commit to return to", w.Path)
	case tip != "":
		err = w.switchTo(tip, was.Branch)
	default:
		err = w.switchTo(was.Commit, "--detach", was.Commit)
	}
	if err == nil && w.run.Cause().Undoing && was.Commit != "" && tip == "" {
		_, err = w.git("update-ref", ownRef, was.Commit)
	}
	if err != nil {
		return err
	}
	err = w.setOrigin(was.Origin)
	if err != nil || was.Commit == "" {
		return err
	}
	return w.returnSubmodules(was)
}

// returnSubmodules checks out again those that were, and clears the others.
func (w *worktree) returnSubmodules(was state) error {
	err := w.inspect()
	if err != nil {
		return err
	}
	w.pinned = map[string]string{}
	for line := range strings.Lines(was.Submodules) {
		commit, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		w.pinned[path] = commit
	}
	err = w.clearFormerSubmodules(w.have.Commit)
	if err != nil || len(w.pinned) == 0 {
		return err
	}
	w.client.Remote, err = git.ParseRemote(cmp.Or(was.Origin, w.Path), w.Path)
	if err == nil {
		err = w.fetchSubmodules(w.have.Commit)
	}
	if err != nil {
		return err
	}
	return w.updateSubmodules(w.have.Commit)
}
