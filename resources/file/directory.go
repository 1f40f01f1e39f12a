package file

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/tend/tend/engine/resource"
)

//go:embed directory.md
var directoryDoc string

// purgePart is the claim on the entries that nothing else claims.
const purgePart = "strays"

type directory struct {
	Path    string `tend:"path,required,path" doc:"The directory to manage."`
	State   string `tend:"state" default:"present" oneof:"present,absent" doc:"Whether the directory must exist. Without force, only an empty one is removed."`
	Mode    *mode  `tend:"mode" doc:"The permissions, as a quoted octal number such as \"0755\" or \"2775\"."`
	Owner   string `tend:"owner" doc:"The user who owns it, by name or numeric id."`
	Group   string `tend:"group" doc:"Its group, by name or numeric id."`
	Source  string `tend:"source,path,read" doc:"A directory on this host to mirror. Links in it are copied as links, and an agent watches it. What leaves the source is removed only with purge."`
	Recurse bool   `tend:"recurse" default:"false" doc:"Apply owner, group, mode and purge to everything below."`
	Purge   bool   `tend:"purge" default:"false" doc:"Remove the files and links that neither source nor another resource manages."`
	Force   bool   `tend:"force" default:"false" doc:"Remove a directory that is not empty, and replace whatever else is in the way, such as a file or a link at the path."`

	commits *committer
}

func (d *directory) Validate() error {
	var found problems
	if d.Path == "/" {
		found.check(d.State != stateAbsent, "state", `"/" cannot be removed`)
		found.check(!d.Purge, "purge", `"/" cannot be purged`)
		found.check(!d.Recurse, "recurse", `it cannot be set for "/"`)
	}
	if d.Source != "" {
		found.check(d.State != stateAbsent, "source", notWhenAbsent)
		found.check(d.Path == "" || !overlap(d.Path, d.Source), "source", "the source and the path cannot be inside one another")
	}
	return found.join()
}

func overlap(a, b string) bool { return isWithin(a, b) || isWithin(b, a) }

func (d *directory) Claims() resource.Claims {
	c := claimEntry(d.Path, d.State, directoryKind)
	permissions := d.Mode
	if d.Recurse && permissions != nil {
		permissions = new(mode(searchable(int(*d.Mode))))
	}
	c.attributes(permissions, d.Owner, d.Group)
	if d.Source != "" && d.Path != "" {
		c.Fills = []resource.Thing{resource.Path(d.Path)}
		c.need(resource.Path(d.Source))
	}
	if d.Recurse && d.Mode != nil { // which says more than the mode of the directory
		c.part("mode of what is below", d.Mode.String())
	}
	if d.Purge {
		c.part(purgePart, "")
	}
	return c.Claims
}

func (d *directory) Watch(w resource.Watch) {
	switch {
	case d.State == stateAbsent:
		w.Entry(d.Path)
	case d.Source != "":
		w.Tree(d.Path)
		w.Tree(d.Source)
	case d.Recurse, d.Purge && d.Force:
		w.Tree(d.Path)
	case d.Purge:
		w.Children(d.Path)
	default:
		w.Entry(d.Path)
	}
}

func (d *directory) CheckApply(ctx context.Context, run resource.Run) error {
	return converge(job{ctx, run, d.commits, d.Path}, false, d.describe)
}

func (d *directory) Revert(ctx context.Context, run resource.Run) error {
	return revert(job{ctx, run, d.commits, d.Path})
}

func (d *directory) describe(p *plan) (err error) {
	have := p.root
	t := &tree{plan: p, directory: d}
	if err := t.checkRoot(have); err != nil {
		return err
	}
	if d.State == stateAbsent {
		return t.put(have, absence())
	}
	if t.managed, err = lookUpAttributes(d.Mode, d.Owner, d.Group); err != nil {
		return err
	}
	source, err := d.findSource(p)
	if err != nil {
		return err
	}
	return t.describeRoot(have, source)
}

// findSource also refuses an overlap that links hid from Validate.
func (d *directory) findSource(p *plan) (entry, error) {
	if d.Source == "" {
		return entry{kind: absentKind}, nil
	}
	source, err := findSource(p.run, d.Source, directoryKind)
	if err == nil && overlap(p.path, realPath(d.Source)) {
		err = fmt.Errorf("links put the source %s and %s inside one another", d.Source, d.Path)
	}
	return source, err
}

func (d *directory) supply(_ job, rel string) (goal, error) {
	source := place{root: d.Source, follow: true}
	if root, err := source.inspect(); err != nil || root.kind != directoryKind {
		return goal{}, errUnknownEntry
	}
	model, err := source.child(rel).inspect()
	if err != nil || !model.exists() {
		return absence(), err
	}
	want, err := copyOf(model)
	if managed, unknown := lookUpAttributes(d.Mode, d.Owner, d.Group); d.Recurse && unknown == nil {
		want.attributes = recursive(managed, want.kind).or(want.attributes)
	}
	return want, err
}
