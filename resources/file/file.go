package file

import (
	"context"
	_ "embed"
	"encoding/base64"

	"github.com/tend/tend/engine/resource"
)

//go:embed file.md
var fileDoc string

type file struct {
	Path          string           `tend:"path,required,path" doc:"The file to manage."`
	State         string           `tend:"state" default:"present" oneof:"present,absent" doc:"Whether the file must exist."`
	Content       *string          `tend:"content,bulk" doc:"The content, as text. With no content, content_base64 or source, a missing file is made empty and an existing one keeps what it holds."`
	ContentBase64 *string          `tend:"content_base64,bulk" doc:"The content, in Base64, for bytes that are not text."`
	Source        string           `tend:"source,path,read" doc:"A file on this host to copy, byte for byte and of any size. Links are followed, and an agent watches it."`
	Mode          *mode            `tend:"mode" doc:"The permissions, as a quoted octal number such as \"0644\" or \"4755\"."`
	Owner         string           `tend:"owner" doc:"The user who owns it, by name or numeric id."`
	Group         string           `tend:"group" doc:"Its group, by name or numeric id."`
	Validation    resource.Command `tend:"validate" doc:"A command that must accept new content before it is put in place, such as \"visudo -cf %s\". %s is the candidate, which has its final mode and owner, and needs no quoting. Write %%s for a literal %s."`
	Follow        bool             `tend:"follow" default:"false" doc:"If the path is a link, keep it and manage the file that it leads to."`

	commits *committer
}

type fileOutputs struct {
	SHA256 *string `tend:"sha256" doc:"The SHA-256 of the content, in hexadecimal. Null if the file is absent."`
	Size   *int64  `tend:"size" doc:"The size in bytes. Null if the file is absent."`
}

func (f *file) Validate() error {
	var found problems
	found.check(f.Path != "/", "path", `"/" is a directory`)
	given := f.contentArguments()
	for i, argument := range given {
		found.check(i == 0, argument, "only one of content, content_base64 and source may be set")
		found.check(f.State != stateAbsent, argument, notWhenAbsent)
	}
	if f.ContentBase64 != nil {
		if _, err := base64.StdEncoding.DecodeString(*f.ContentBase64); err != nil {
			found.add("content_base64", "it is not Base64: "+err.Error())
		}
	}
	found.check(f.Source == "" || f.Source != f.Path, "source", "a file cannot be its own source")
	found.check(f.Validation.IsZero() || namesCandidate(f.Validation), "validate", mustNameCandidate)
	found.check(!f.Follow || f.State != stateAbsent, "follow", notWhenAbsent)
	return found.join()
}

func (f *file) contentArguments() (given []string) {
	if f.Content != nil {
		given = append(given, "content")
	}
	if f.ContentBase64 != nil {
		given = append(given, "content_base64")
	}
	if f.Source != "" {
		given = append(given, "source")
	}
	return given
}

func (f *file) Claims() resource.Claims {
	c := claimEntry(f.Path, f.State, fileKind)
	c.Follows = f.Follow
	if text, ok := f.text(); ok {
		c.part(resource.PartContent, text)
	} else if f.Source != "" {
		c.part(resource.PartContent, contentFrom(f.Source))
		c.need(resource.Path(f.Source))
	}
	if f.Follow {
		c.need(resource.Path(f.Path))
	}
	c.attributes(f.Mode, f.Owner, f.Group)
	return c.Claims
}

// text returns the content, if the program has it.
func (f *file) text() (string, bool) {
	switch {
	case f.Content != nil:
		return *f.Content, true
	case f.ContentBase64 != nil:
		decoded, _ := base64.StdEncoding.DecodeString(*f.ContentBase64) // it was validated
		return string(decoded), true
	}
	return "", false
}

func (f *file) Watch(w resource.Watch) {
	if f.Follow {
		w.Target(f.Path)
	} else {
		w.Entry(f.Path)
	}
	if f.Source != "" {
		w.Target(f.Source)
	}
}

func (f *file) CheckApply(ctx context.Context, run resource.Run) error {
	return converge(job{ctx, run, f.commits, f.Path}, f.Follow, f.describe)
}

func (f *file) Revert(ctx context.Context, run resource.Run) error {
	return revert(job{ctx, run, f.commits, f.Path})
}

func (f *file) describe(p *plan) error {
	want, err := f.goal(p.run)
	if err != nil {
		return err
	}
	if err := p.addOwn(want); err != nil || !p.run.Info().WantsOutputs {
		return err
	}
	return reportOutputs(p, p.root, want)
}

func (f *file) goal(run resource.Run) (want goal, err error) {
	if f.State == stateAbsent {
		return absence(), nil
	}
	want = goal{kind: fileKind, validate: f.Validation, owner: f.Owner, group: f.Group}
	if want.attributes, err = lookUpAttributes(f.Mode, f.Owner, f.Group); err != nil {
		return want, err
	}
	if text, ok := f.text(); ok {
		want.field, want.content = f.contentArguments()[0], literal(text)
	} else if f.Source != "" {
		want.field = "source"
		want.content, err = findSource(run, f.Source, fileKind)
		want.secret = holders(run.Neighbours().Holders(resource.Path(realPath(f.Source)))).holdSecret()
	}
	want.secret = want.secret || run.Info().IsSensitive(want.field)
	return want, err
}

// reportOutputs sets the outputs as they are, and as the plan will leave them.
func reportOutputs(p *plan, have entry, want goal) (err error) {
	var now fileOutputs
	if have.kind == fileKind {
		if now, err = outputsOf(p.job, have); err != nil {
			return err
		}
	}
	p.run.Output(now)
	switch {
	case len(p.steps) == 0 || !p.steps[0].rewrites:
		p.outputs = now
	case want.kind == absentKind:
		p.outputs = fileOutputs{}
	default:
		p.outputs, err = outputsOf(p.job, want.newContent())
	}
	return err
}

func outputsOf(j job, c content) (fileOutputs, error) {
	sum, err := j.digest(c)
	return fileOutputs{SHA256: &sum.sha256, Size: &sum.size}, err
}
