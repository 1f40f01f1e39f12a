package gitmod

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var errNoSuchRef = errors.New("the repository has no such branch, tag or commit")

var abbreviationPattern = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)

// verbatim overrides a repository's attributes, which could run filters or
// convert its files differently from host to host.
const verbatim = "* -text -filter -ident -working-tree-encoding\n"

// repository is a scratch copy of a source's repository, within dir.
type repository struct {
	source
	dir string
}

func (r repository) gitDir() string { return filepath.Join(r.dir, "git") }

// lookUp asks the remote which commit the ref names. A ref that can only be an
// abbreviated commit is returned as it is.
func (r repository) lookUp(ctx context.Context) (string, error) {
	ref := cmp.Or(r.ref, "HEAD")
	// In git's own order. ^{} is the commit behind an annotated tag.
	names := []string{ref + "^{}", ref, "refs/tags/" + ref + "^{}", "refs/tags/" + ref, "refs/heads/" + ref}
	listing, err := r.git(ctx, "ls-remote", append([]string{"--", r.remote}, names...)...)
	if err != nil {
		return "", err
	}
	commits := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		commit, name, _ := strings.Cut(line, "\t")
		commits[name] = commit
	}
	for _, name := range names {
		if commitPattern.MatchString(commits[name]) {
			return commits[name], nil
		}
	}
	switch {
	case abbreviationPattern.MatchString(ref):
		return ref, nil
	case r.ref == "":
		return "", errors.New("the repository is empty or has no default branch; name one with ?ref=")
	}
	return "", errNoSuchRef
}

// fetch gets a commit, and returns its full name.
func (r repository) fetch(ctx context.Context, commit string) (string, error) {
	if err := r.create(ctx, commit); err != nil {
		return "", err
	}
	// Some servers give out no single commits, and none takes an abbreviation.
	if !commitPattern.MatchString(commit) || r.download(ctx, "--depth=1", commit) != nil {
		if err := r.download(ctx, "--update-shallow", "+refs/*:refs/fetched/*"); err != nil {
			return "", err
		}
	}
	full, err := r.git(ctx, "rev-parse", "--verify", "--quiet", commit+"^{commit}")
	if errors.As(err, new(exitError)) {
		return "", errNoSuchRef
	}
	return full, err
}

func (r repository) create(ctx context.Context, commit string) error {
	const sha256Length = 64
	arguments := []string{"--quiet", "--bare", "--template="}
	if len(commit) == sha256Length {
		arguments = append(arguments, "--object-format=sha256")
	}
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
	_, err := r.git(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", option, "--", r.remote, refspec)
	return err
}

// export writes a commit's files to a new directory, and returns that.
func (r repository) export(ctx context.Context, commit string) (string, error) {
	tree := filepath.Join(r.dir, "tree")
	if err := os.Mkdir(tree, 0o700); err != nil {
		return "", err
	}
	command := r.command("--work-tree="+tree, "read-tree", "-u", "--reset", commit)
	_, err := run(ctx, "read-tree", command)
	return tree, err
}
