package file

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/tend/tend/engine/resource"
)

//go:embed symlink.md
var symlinkDoc string

type symlink struct {
	Path   string `tend:"path,required,path" doc:"The link to manage."`
	Target string `tend:"target" doc:"What it points to, which need not exist. It is stored as written, so a relative target starts at the link's directory, as with ln -s. Required unless the link is absent."`
	State  string `tend:"state" default:"present" oneof:"present,absent" doc:"Whether the link must exist. Only a link is removed: anything else at the path is an error."`

	commits *committer
}

func (s *symlink) Validate() error {
	var found problems
	found.check(s.Path != "/", "path", `"/" is a directory`)
	found.check(s.Target != "" || s.State == stateAbsent, "target", `it is required unless state is "absent"`)
	found.check(!strings.ContainsRune(s.Target, 0), "target", "it cannot hold a NUL character")
	found.check(s.Target == "" || s.Target != s.Path, "target", "a link cannot point to itself")
	return found.join()
}

func (s *symlink) Claims() resource.Claims {
	c := claimEntry(s.Path, s.State, linkKind)
	if s.Target != "" {
		c.part(resource.PartTarget, s.Target)
	}
	return c.Claims
}

func (s *symlink) Watch(w resource.Watch) { w.Entry(s.Path) }

func (s *symlink) CheckApply(ctx context.Context, run resource.Run) error {
	return converge(job{ctx, run, s.commits, s.Path}, false, s.describe)
}

func (s *symlink) Revert(ctx context.Context, run resource.Run) error {
	return revert(job{ctx, run, s.commits, s.Path})
}

func (s *symlink) describe(p *plan) error {
	have := p.root
	want := goal{kind: linkKind, target: s.Target, attributes: unmanaged()}
	if s.State == stateAbsent {
		if have.exists() && have.kind != linkKind {
			return fmt.Errorf("%s is a %s and not a link, so it is left alone", s.Path, have.kind)
		}
		want = absence()
	}
	return p.addOwn(want)
}
