package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tend/tend/internal/git"
	"github.com/tend/tend/internal/proc"
)

func isRepository(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return err == nil && !info.IsDir()
}

// fetchSubmodules gets all that a commit needs, and touches no working tree.
func (w *worktree) fetchSubmodules(commit string) error {
	declared, err := w.declaredIn(commit)
	for _, s := range declared {
		sub := w.child(s)
		err := w.connect(sub)
		if err == nil {
			err = sub.blame(w.fetchSubmodule(sub))
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (w *worktree) fetchSubmodule(sub *submodule) error {
	present := w.presentAs(sub.declared)
	if present != nil {
		sub.present = present.present
	} else {
		err := w.createRepository(sub)
		if err != nil {
			return err
		}
	}
	_, err := sub.fetch(sub.Ref, false)
	if err != nil {
		return err
	}
	return sub.fetchSubmodules(sub.Ref)
}

// createRepository puts it where git would, unless a former checkout has left one.
func (w *worktree) createRepository(sub *submodule) error {
	gitDir, err := w.git("rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	sub.client.GitDir = filepath.Join(gitDir, "modules", sub.declared.Name)
	sub.client.Options = []string{"--work-tree=/"} // its own may not exist yet
	if isRepository(sub.client.GitDir) {
		return nil
	}
	bare := sub.client
	bare.Options = nil
	_, err = bare.Run(w.ctx, "init", slices.Concat([]string{"--quiet", "--bare", "--template="}, git.ObjectFormat(sub.Ref), []string{"--", bare.GitDir})...)
	if err == nil {
		_, err = bare.Run(w.ctx, "config", "core.bare", "false")
	}
	return err
}

// updateSubmodules follows a checkout of the commit, and [worktree.fetchSubmodules].
func (w *worktree) updateSubmodules(commit string) error {
	declared, err := w.declaredIn(commit)
	for _, s := range declared {
		sub, err := w.openSubmodule(s)
		if err == nil {
			err = w.connect(sub)
		}
		if err == nil {
			err = sub.blame(w.updateSubmodule(sub))
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (w *worktree) updateSubmodule(sub *submodule) error {
	err := w.register(sub)
	switch {
	case err != nil:
	case !sub.have.Repository:
		err = w.attach(sub)
	case sub.have.Commit != sub.Ref:
		err = sub.refuseLoss()
	}
	if err != nil {
		return err
	}
	return sub.moveTo(sub.Ref)
}

// register notes a submodule in the configuration, as git submodule init and sync do.
func (w *worktree) register(sub *submodule) error {
	section := "submodule." + sub.declared.Name
	_, urlErr := w.git("config", "--", section+".url", sub.client.Address)
	_, activeErr := w.git("config", "--", section+".active", "true")
	return errors.Join(urlErr, activeErr)
}

// attach joins a submodule's directory to its repository, with nothing checked out.
func (w *worktree) attach(sub *submodule) error {
	stored := w.child(sub.declared)
	err := errors.Join(sub.foreign, sub.refuseFiles(), w.createRepository(stored))
	if err != nil {
		return err
	}
	option := "--no-force"
	if w.Force {
		option = "--force"
	}
	_, err = w.git("checkout-index", option, "--", sub.declared.Path) // makes its directory, if that is missing
	if err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(sub.Path)
	if err != nil {
		return err
	}
	// These are relative, as git writes them, so that the checkout can be moved.
	toRepository, _ := filepath.Rel(dir, stored.client.GitDir) // absolute paths have a way between them
	toFiles, _ := filepath.Rel(stored.client.GitDir, dir)
	for _, command := range [][]string{
		{"config", "core.worktree", toFiles},
		{"symbolic-ref", "HEAD", "refs/heads/tend-unborn"},
		{"read-tree", "--empty"},
	} {
		_, err = stored.git(command[0], command[1:]...)
		if err != nil {
			return err
		}
	}
	err = w.runAsOwner("gitdir: "+toRepository+"\n", "tee", "--", sub.client.GitDir)
	if err != nil {
		return err
	}
	return sub.inspect()
}

// runAsOwner changes a file with no more rights than git has.
func (w *worktree) runAsOwner(input string, argv ...string) error {
	result, err := proc.Run(w.ctx, proc.Command{Argv: argv, Dir: "/", User: w.User, Stdin: input})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s failed%s", argv[0], w.run.Commands().Quote(nil, result.Stderr))
	}
	return err
}

// clearFormerSubmodules makes way for a commit. Git would leave their files behind.
func (w *worktree) clearFormerSubmodules(commit string) error {
	if len(w.present) == 0 {
		return nil
	}
	declared, err := w.declaredIn(commit)
	if err != nil {
		return err
	}
	return w.clearSubmodules(declared)
}

// clearSubmodules removes the tracked files of all but some. Their repositories stay,
// with any local branches, and so does one that lies among its files.
func (w *worktree) clearSubmodules(kept []git.Submodule) error {
	for _, sub := range w.present {
		if sub.isEmbedded || slices.ContainsFunc(kept, func(s git.Submodule) bool { return w.presentAs(s) == sub }) {
			continue
		}
		file, err := sub.unwatchedFile()
		if file != "" && !w.Force {
			err = fmt.Errorf("git was told to overlook changes to %s, so it is left alone", file)
		}
		if err == nil {
			err = sub.removeFiles()
		}
		if err == nil {
			err = w.runAsOwner("", "rm", "--", sub.client.GitDir)
		}
		if err != nil {
			return sub.blame(err)
		}
	}
	return nil
}
