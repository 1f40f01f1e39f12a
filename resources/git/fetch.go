package git

import (
	"errors"
	"slices"
	"strings"

	"github.com/tend/tend/internal/git"
)

// mirroredTags holds the remote's tags, where they cannot replace local ones. They
// show which commits and which of the repository's tags are the remote's.
const mirroredTags = "refs/tend/tags/"

// fetch returns a commit's full name once the repository has it. With refresh it
// also tries to bring branches and tags up to date if the commit is already here.
func (w *worktree) fetch(want string, refresh bool) (string, error) {
	commit, err := w.commitOf(want)
	if err != nil || commit != "" && !refresh {
		return commit, err
	}
	err = w.fetchAll()
	if commit != "" && errors.As(err, new(git.ExitError)) {
		return commit, nil
	}
	if err != nil {
		return "", w.explain(err)
	}
	commit, err = w.commitOf(want)
	if err != nil || commit != "" {
		return commit, err
	}
	// No branch or tag leads to it, as with a pull request's.
	err = w.download(w.client.Address, want)
	if err != nil && !errors.As(err, new(git.ExitError)) {
		return "", w.explain(err)
	}
	commit, err = w.commitOf(want)
	if err != nil || commit != "" {
		return commit, err
	}
	return "", w.explain(git.ErrNoSuchRef)
}

func (w *worktree) download(address string, refspecs ...string) error {
	_, err := w.git("fetch", append([]string{"--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--", address}, refspecs...)...)
	return err
}

// fetchAll moves and deletes tags as the remote has, but none that was made or moved here.
func (w *worktree) fetchAll() error {
	before, err := w.tags(mirroredTags)
	if err != nil {
		return err
	}
	err = w.download(w.client.Address, "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:"+mirroredTags+"*")
	if err != nil {
		return err
	}
	after, afterErr := w.tags(mirroredTags)
	local, localErr := w.tags("refs/tags/")
	if afterErr != nil || localErr != nil {
		return errors.Join(afterErr, localErr)
	}
	var deletions, creations []string
	for name, id := range local {
		if id == before[name] && id != after[name] {
			deletions = append(deletions, "delete refs/tags/"+name)
			delete(local, name)
		}
	}
	for name, id := range after {
		if local[name] == "" {
			creations = append(creations, "create refs/tags/"+name+" "+id)
		}
	}
	return w.updateTags(deletions, creations)
}

// updateTags takes two transactions, since v1/a cannot be made in one that deletes v1.
func (w *worktree) updateTags(deletions, creations []string) error {
	for _, commands := range [][]string{deletions, creations} {
		if len(commands) == 0 {
			continue
		}
		slices.Sort(commands)
		_, err := w.client.Pipe(w.ctx, strings.Join(commands, "\n")+"\n", "update-ref", "--stdin")
		if errors.As(err, new(git.ExitError)) {
			w.run.Warn("%s does not have all of the repository's tags: %v", w.Path, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// tags returns the ids of the refs below a prefix, by the rest of their names.
func (w *worktree) tags(prefix string) (map[string]string, error) {
	lines, err := w.filter(nil, "for-each-ref", "--format=%(refname) %(objectname)", prefix)
	ids := map[string]string{}
	for _, line := range lines {
		name, id, _ := strings.Cut(strings.TrimPrefix(line, prefix), " ")
		ids[name] = id
	}
	return ids, err
}
