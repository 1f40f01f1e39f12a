package file

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/resources/file/internal/lines"
	"github.com/tend/tend/resources/internal/admin"
	"github.com/tend/tend/resources/internal/links"
)

// An edit is what one resource wants of a shared file.
type edit struct {
	lines.Rule
	path string
	// field is the argument that the wanted lines came from.
	field    string
	create   bool
	validate engine.Command
}

// An amendment is a change that a shared file needs. The original of its lines is
// a [lines.Past], under the name that a followed link would have.
type amendment struct {
	job
	edit
	// found is what was seen in place of the wanted lines, and is saved.
	found []string
	// rewrite changes the text, given where those lines are now.
	rewrite func(text *lines.Text, at []int)
	// made is set for a revert in a file that tend made.
	made *madeParent
	// before, if set, comes first within the change.
	before    func() error
	diffs     []engine.Diff
	originals []engine.Original

	// The editor's.
	alone, done bool
	err         error
}

// amendmentFor returns nil if the file needs none.
func (j job) amendmentFor(e edit) (*amendment, error) {
	given := e.path
	if err := j.run.Await(engine.Path(given)); err != nil {
		return nil, err
	}
	var err error
	if e.path, err = links.Resolve(given); err != nil {
		return nil, err
	}
	if j.run.AfterCrash() {
		j.commits.edits.removeLeftover(j, e.path)
	}
	f, err := readShared(e.path)
	if err != nil {
		return nil, err
	}
	at, err := f.find(e.Rule)
	if err != nil || e.Holds(f.text.Lines(at)) {
		return nil, err
	}
	a := &amendment{job: j, edit: e, found: f.text.Lines(at)}
	a.rewrite = func(text *lines.Text, at []int) { text.Enforce(e.Rule, at) }
	a.originals = []engine.Original{{Part: a.part(), State: f.text.Remember(at)}}
	if !f.exists() {
		err = a.planFile(f.at)
	}
	a.describe(e.Want)
	return a, errors.Join(err, admin.RefuseFight(j.run, slices.Compact([]string{given, e.path})...))
}

func (a *amendment) part() string { return "@" + escape(a.edit.path) }

func (a *amendment) describe(after []string) {
	item := a.edit.path
	if item == a.job.path {
		item = ""
	}
	shown := func(text []string) string { return strings.ToValidUTF8(lines.Join(text), "\uFFFD") }
	a.diffs = append(a.diffs, engine.Diff{Field: a.field, Item: item, Before: shown(a.found), After: shown(after), Text: true})
}

func (a *amendment) planFile(at place) error {
	if !a.create {
		return fmt.Errorf("%s does not exist; create = true would make it", at)
	}
	missing, err := missingAbove(at)
	a.originals = append(a.originals, parentOriginals(append(missing, at))...)
	return err
}

// linesMemo has, by part, the digest of the lines that tend last wrote.
type linesMemo struct {
	Lines map[string]string `json:"lines,omitempty"`
	Mount *mountMemo        `json:"mount,omitempty"`
}

func (j job) updateMemo(update func(*linesMemo)) error {
	m := linesMemo{Lines: map[string]string{}}
	if _, err := j.run.Recall(&m); err != nil {
		return err
	}
	update(&m)
	return j.run.Remember(m)
}

func (a *amendment) apply(t *ticket) error {
	if a.before != nil {
		if err := a.before(); err != nil {
			return engine.Untouched(err)
		}
	}
	if err := t.submit(); err != nil {
		return err
	}
	return a.updateMemo(func(m *linesMemo) { m.Lines[a.part()] = fingerprint(lines.Join(a.Want)) })
}
