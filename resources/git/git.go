// Package git has the kind that keeps a checkout at a ref.
package git

import (
	"context"
	_ "embed"
	"path/filepath"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/git"
)

//go:embed git.md
var doc string

// Kinds returns git.
func Kinds() []*resource.Kind {
	shared := &listings{byPath: map[string]listing{}}
	return []*resource.Kind{{
		Name: "git", Doc: doc, Outputs: outputs{}, Slow: true, Timeout: time.Hour, Poll: 5 * time.Minute,
		New: func() resource.Resource { return &checkout{listings: shared} },
	}}
}

type checkout struct {
	URL        string `tend:"url,required,bulk" doc:"The repository: an https, http, ssh, git or file URL, user@host:path, or a directory. A user and password in an HTTP URL are sent, and never stored."`
	Path       string `tend:"path,required,path" doc:"The directory of the checkout. It must be missing, empty or a checkout."`
	Ref        string `tend:"ref" doc:"A branch, a tag or a commit. The default is the repository's default branch."`
	Force      bool   `tend:"force" default:"false" doc:"Discard changes to tracked files, leave local commits behind, and take over a checkout of another repository or of none."`
	Submodules bool   `tend:"submodules" default:"true" doc:"Also check out its submodules, and theirs."`
	User       string `tend:"user" doc:"The user who owns the checkout, and whom git runs as, with their keys and configuration. The default is the owner that a directory resource gives it, or else tend's own user."`

	listings *listings
}

type outputs struct {
	Commit string `tend:"commit" doc:"The full name of the commit that is checked out."`
}

func (c *checkout) Validate() error {
	var found resource.Problems
	_, err := git.ParseRemote(c.URL, "/")
	found.Add("url", err)
	found.If(c.Ref != "" && !git.IsRef(c.Ref), "ref", "it is not the name of a branch, a tag or a commit")
	found.If(c.Path == "/", "path", `"/" cannot be a checkout`)
	return found.Err()
}

func (c *checkout) Claims() resource.Claims {
	if c.Path == "" {
		return resource.Claims{}
	}
	return resource.Claims{
		Owns:  []resource.Thing{checkoutAt(c.Path)},
		Fills: []resource.Thing{resource.Path(c.Path)},
		Needs: []resource.Thing{resource.Path(c.Path), resource.User(c.User), resource.Package("git")},
	}
}

// Watch looks at the files only with force, since without it their changes are no drift.
func (c *checkout) Watch(w resource.Watch) {
	w.Keep(new(time.Time))
	if c.Force {
		w.Tree(c.Path)
		return
	}
	w.Children(filepath.Join(c.Path, ".git"))
}

func (c *checkout) CheckApply(ctx context.Context, run resource.Run) error {
	remote, err := git.ParseRemote(c.URL, run.Info().Dir)
	if err != nil {
		return err
	}
	w, err := c.open(ctx, run, remote)
	if err == nil {
		err = run.Neighbours().Locate(w.root)
	}
	if err == nil {
		err = c.refuseDuplicate(run, w.root)
	}
	if err != nil {
		return err
	}
	return w.converge()
}

// refuseDuplicate finds another checkout that a link leads to the same place.
func (c *checkout) refuseDuplicate(run resource.Run, root string) error {
	for _, h := range run.Neighbours().Holders(resource.Path(root)) {
		other, ok := h.Resource.(*checkout)
		if ok && h.Status == resource.Declared && !h.Unknown && (other.URL != c.URL || other.Ref != c.Ref) {
			return run.Neighbours().Disagree(h, resource.Path(root), "what is checked out")
		}
	}
	return nil
}
