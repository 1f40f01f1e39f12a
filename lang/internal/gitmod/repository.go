package gitmod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tend/tend/internal/git"
)

// timeout bounds one run of git.
const timeout = 5 * time.Minute

var errTimeout = fmt.Errorf("it did not finish within %s", timeout)

// verbatim overrides a repository's attributes, which could run filters or
// convert its files differently from host to host.
const verbatim = "* -text -filter -ident -working-tree-encoding\n"

// repository is a scratch copy of a source's repository, within dir.
type repository struct {
	source
	dir string
}

func (r repository) gitDir() string { return filepath.Join(r.dir, "git") }

func (r repository) client(options ...string) git.Client {
	options = append(options, "-c", "core.symlinks=true", "-c", "core.sparseCheckout=false")
	return git.Client{Remote: r.Remote, GitDir: r.gitDir(), Dir: r.dir, Options: options}
}

// git runs a subcommand and returns its output.
func (r repository) git(ctx context.Context, subcommand string, arguments ...string) (string, error) {
	return bounded(ctx, func(ctx context.Context) (string, error) { return r.client().Run(ctx, subcommand, arguments...) })
}

func bounded(ctx context.Context, run func(context.Context) (string, error)) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	output, err := run(ctx)
	switch {
	case errors.Is(err, git.ErrMissing):
		err = fmt.Errorf("it is not in the cache, and fetching %w", err)
	case errors.Is(err, git.ErrNoDefault):
		err = fmt.Errorf("%w; name one with ?ref=", err)
	}
	return output, err
}

func (r repository) lookUp(ctx context.Context) (string, error) {
	return bounded(ctx, func(ctx context.Context) (string, error) { return r.client().LookUp(ctx, r.ref) })
}

// fetch gets a commit, and returns its full name.
func (r repository) fetch(ctx context.Context, commit string) (string, error) {
	if err := r.create(ctx, commit); err != nil {
		return "", err
	}
	// Some servers give out no single commits, and none takes an abbreviation.
	if !git.IsCommit(commit) || r.download(ctx, "--depth=1", commit) != nil {
		if err := r.download(ctx, "--update-shallow", "+refs/*:refs/fetched/*"); err != nil {
			return "", err
		}
	}
	full, err := r.git(ctx, "rev-parse", "--verify", "--quiet", commit+"^{commit}")
	if errors.As(err, new(git.ExitError)) {
		return "", git.ErrNoSuchRef
	}
	return full, err
}

func (r repository) create(ctx context.Context, commit string) error {
	arguments := append([]string{"--quiet", "--bare", "--template="}, git.ObjectFormat(commit)...)
	if _, err := r.git(ctx, "init", arguments...); err != nil {
		return err
	}
	info := filepath.Join(r.gitDir(), "info")
	if err := os.MkdirAll(info, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(info, "attributes"), []byte(verbatim), 0o600)
}

func (r repository) download(ctx context.Context, option, refspec string) error {
	_, err := r.git(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", option, "--", r.Address, refspec)
	return err
}

// export writes the files of a commit and of its submodules to a directory.
func (r repository) export(ctx context.Context, commit, tree string, depth int) error {
	if depth > git.MaxSubmoduleDepth {
		return git.ErrTooDeep
	}
	_, err := bounded(ctx, func(ctx context.Context) (string, error) {
		return r.client("--work-tree="+tree).Run(ctx, "read-tree", "-u", "--reset", commit)
	})
	if err != nil {
		return err
	}
	submodules, err := r.client().Submodules(ctx, commit)
	if err != nil {
		return err
	}
	for _, s := range submodules {
		err := r.exportSubmodule(ctx, s, tree, depth+1)
		if err != nil {
			return fmt.Errorf("submodule %q: %v", s.Path, err) //nolint:errorlint // its missing commit is not the module's
		}
	}
	return nil
}

func (r repository) exportSubmodule(ctx context.Context, s git.Submodule, tree string, depth int) error {
	remote, err := r.Submodule(s.URL)
	if err != nil {
		return err
	}
	target := filepath.Join(tree, s.Path)
	resolved, err := filepath.EvalSymlinks(target)
	if err != nil || resolved != target {
		return errors.New("its path is not a directory of the commit")
	}
	dir, err := os.MkdirTemp(r.dir, "submodule-")
	if err != nil {
		return err
	}
	sub := repository{source: source{Remote: remote}, dir: dir}
	commit, err := sub.fetch(ctx, s.Commit)
	if err != nil {
		return err
	}
	return sub.export(ctx, commit, target, depth)
}
