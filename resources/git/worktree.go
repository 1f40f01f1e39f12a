package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/resources/internal/fsedit"
	"github.com/tend/tend/resources/internal/links"
)

// ownRef points to the commit that tend last checked out. Whatever it reaches is no
// local work, even if the remote has since dropped it.
const ownRef = "refs/tend/checkout"

// A worktree is a checkout's directory during one run.
type worktree struct {
	*checkout
	// root is where its path really leads.
	root     string
	ctx      context.Context
	run      resource.Run
	files    fsedit.ExternalTree
	client   git.Client
	uid, gid int
	have     state
	// depth counts the checkouts of which this is a submodule.
	depth int
	// present has its submodules that are checked out.
	present []*submodule
	// pinned, in a revert, has the only submodules to check out, and their commits.
	pinned map[string]string
}

// A state is what a directory holds. It is stored, and every later version must read it.
type state struct {
	Repository bool `json:"repository"`
	// Commit is empty before the first checkout, and Branch if HEAD is detached.
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	Origin string `json:"origin,omitempty"`
	// Submodules has a line with the commit and path of each that is checked out.
	Submodules string `json:"submodules,omitempty"`
}

func (c *checkout) open(ctx context.Context, run resource.Run, remote git.Remote) (*worktree, error) {
	root, err := links.Resolve(c.Path)
	if err != nil {
		return nil, err
	}
	owned := *c
	files := fsedit.NewExternalTree(ctx, run, root)
	owned.User = cmp.Or(c.User, files.Owner())
	w, isRepository, err := owned.find(ctx, remote)
	if err != nil {
		return nil, err
	}
	w.run, w.root, w.files = run, root, files
	if !isRepository {
		return w, nil
	}
	return w, w.inspect()
}

// find refuses a repository in which git may not run.
func (c *checkout) find(ctx context.Context, remote git.Remote) (w *worktree, exists bool, err error) {
	w = &worktree{checkout: c, ctx: ctx, uid: os.Geteuid(), gid: -1}
	w.client = c.clientOf(remote)
	if c.User != "" {
		w.uid, w.gid, err = proc.LookupUser(c.User)
	}
	if err != nil {
		return nil, false, err
	}
	info, err := os.Lstat(w.client.GitDir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return w, false, nil
	case err != nil:
		return nil, false, err
	case !info.IsDir():
		return nil, false, fmt.Errorf("%s is not a directory: a linked worktree or a submodule cannot be managed", w.client.GitDir)
	}
	err = w.checkOwner(w.client.GitDir, info)
	if err != nil {
		return nil, false, err
	}
	// The directory's owner could put another repository in the place of this one.
	info, err = os.Stat(c.Path)
	if err == nil && ownerOf(info) != 0 {
		err = w.checkOwner(c.Path, info)
	}
	return w, isRepository(w.client.GitDir), err
}

func (w *worktree) repository() string { return filepath.Join(w.root, ".git") }

func (c *checkout) clientOf(remote git.Remote) git.Client {
	return git.Client{Remote: remote, GitDir: filepath.Join(c.Path, ".git"), Dir: "/", User: c.User, Options: []string{"--work-tree=" + c.Path}}
}

// checkOwner keeps git from running, as root, what another user has put in its configuration.
func (w *worktree) checkOwner(path string, info fs.FileInfo) error {
	if owner := ownerOf(info); owner != w.uid {
		return fmt.Errorf("%s belongs to user %d, and git would run as user %d; set user to its owner", path, owner, w.uid)
	}
	return nil
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func (w *worktree) git(subcommand string, arguments ...string) (string, error) {
	return w.client.Run(w.ctx, subcommand, arguments...)
}

// filter takes and gives paths as git quotes them.
func (w *worktree) filter(input []string, arguments ...string) ([]string, error) {
	return w.client.Filter(w.ctx, input, arguments...)
}

// ask runs a query whose failure means that there is no such thing.
func (w *worktree) ask(subcommand string, arguments ...string) (string, error) {
	answer, err := w.git(subcommand, arguments...)
	if errors.As(err, new(git.ExitError)) {
		return "", nil
	}
	return answer, err
}

func (w *worktree) commitOf(name string) (string, error) {
	return w.ask("rev-parse", "--verify", "--quiet", name+"^{commit}")
}

func (w *worktree) inspect() error {
	if _, err := w.git("rev-parse", "--git-dir"); err != nil {
		return err
	}
	commit, commitErr := w.commitOf("HEAD")
	branch, branchErr := w.ask("symbolic-ref", "--quiet", "--short", "HEAD")
	origin, originErr := w.ask("config", "--local", "--get", "remote.origin.url")
	w.have = state{Repository: true, Commit: commit, Branch: branch, Origin: origin}
	err := errors.Join(commitErr, branchErr, originErr)
	if err != nil {
		return err
	}
	return w.inspectSubmodules()
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func (w *worktree) setOrigin(address string) (err error) {
	switch {
	case address == w.have.Origin:
	case address == "":
		_, err = w.git("remote", "remove", "origin")
	case w.have.Origin == "":
		_, err = w.git("remote", "add", "--", "origin", address)
	default:
		_, err = w.git("remote", "set-url", "--", "origin", address)
	}
	return err
}

// shown returns an address without the credentials that someone may have put in it.
func shown(address string) string {
	remote, err := git.ParseRemote(address, "/")
	if err != nil && address != "" {
		return "an address that tend cannot read"
	}
	return remote.Address
}
