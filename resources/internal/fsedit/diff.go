package fsedit

import (
	"fmt"
	"os/user"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/tend/tend/engine/resource"
)

// maxShownText bounds the text in the diffs of one tree.
const maxShownText = 8 << 20

// A differ puts steps in words.
type differ struct {
	shown int
	// names has the accounts that were looked up, by attribute and id.
	names map[[2]int]string
}

func diffsOf(steps []*step) (diffs []resource.Diff) {
	for _, s := range steps {
		diffs = append(diffs, s.diffs...)
	}
	return diffs
}

func (d *differ) describe(j job, s *step) (diffs []resource.Diff, err error) {
	before := s.have
	if !s.keepsType() {
		diffs = append(diffs, stateDiff(s.have.Type, s.want.Type))
		before = nothingAt(s.have.at)
	}
	if s.rewrites && s.want.Type == TypeLink {
		diffs = append(diffs, resource.Diff{Field: "target", Before: before.target, After: s.want.Target})
	}
	if s.rewrites && s.want.Content != nil && (!s.want.relink || s.want.Field != "") {
		diff, err := d.contentDiff(j, before, s.want)
		if err != nil {
			return nil, err
		}
		diff.Private = diff.Text && (s.isPrivate() || j.holdersOf(s.have.at).holdSecret())
		if diff.Before != diff.After || diff.After != "" && !s.want.relink {
			diffs = append(diffs, diff)
		}
	}
	if s.want.relink {
		diffs = append(diffs, hardLinkDiff(s))
	}
	diffs = append(diffs, d.attributeDiffs(before.attributes, s.want)...)
	for i := range diffs {
		diffs[i].Item = s.have.at.rel
	}
	return diffs, nil
}

func hardLinkDiff(s *step) resource.Diff {
	diff := resource.Diff{Field: "inode", Before: "its own", After: "its own"}
	if s.have.sharedInode() != "" {
		diff.Before = "shared"
	}
	if s.want.sameAs != (place{}) {
		diff.After = "that of " + s.want.sameAs.String()
	}
	return diff
}

func stateDiff(before, after Type) resource.Diff {
	switch {
	case before == TypeAbsent:
		after = Present
	case after == TypeAbsent:
		before = Present
	}
	return resource.Diff{Field: "state", Before: string(before), After: string(after)}
}

func (d *differ) contentDiff(j job, have Entry, want Goal) (diff resource.Diff, err error) {
	diff.Field = want.Field
	if later, ok := want.Content.(deferred); ok {
		diff.After = later.summary()
		if have.Exists() {
			diff.Before = fmt.Sprintf("%d bytes", have.Size)
		}
		return diff, nil
	}
	var old Content = Literal("")
	if have.Exists() {
		old = have
	}
	if before, ok := d.text(old); ok {
		if after, ok := d.text(want.Content); ok {
			d.shown += len(before) + len(after)
			return resource.Diff{Field: want.Field, Before: before, After: after, Text: true}, nil
		}
	}
	if have.Exists() {
		diff.Before, err = summarise(j, have)
		if err != nil {
			return diff, err
		}
	}
	diff.After, err = summarise(j, want.Content)
	return diff, err
}

// text returns content that is fit to show. It leaves errors for summarise to find.
func (d *differ) text(c Content) (string, bool) {
	if d.shown > maxShownText {
		return "", false
	}
	text, whole, err := c.Load(SmallContent)
	return text, err == nil && whole && utf8.ValidString(text) && !strings.ContainsRune(text, 0)
}

func summarise(j job, c Content) (string, error) {
	sum, err := j.digest(c)
	return sum.String(), err
}

func (d *differ) attributeDiffs(have attributes, want Goal) (diffs []resource.Diff) {
	written := [...]string{ownerID: want.owner, groupID: want.group}
	for i, field := range attributeNames {
		if !want.attributes.changes(have, i) {
			continue
		}
		diff := resource.Diff{Field: field, Before: d.spell(have, i), After: written[i]}
		if diff.After == "" {
			diff.After = d.spell(want.attributes, i)
		}
		diffs = append(diffs, diff)
	}
	return diffs
}

// spell gives an account its name, if it has one.
func (d *differ) spell(a attributes, i int) string {
	if i == modeBits || a[i] == unset {
		return a.format(i)
	}
	key := [2]int{i, a[i]}
	if d.names == nil {
		d.names = map[[2]int]string{}
	}
	if d.names[key] == "" {
		d.names[key] = accountName(i, a.format(i))
	}
	return d.names[key]
}

func accountName(attribute int, id string) string {
	if attribute == ownerID {
		if found, err := user.LookupId(id); err == nil {
			return found.Username
		}
	} else if found, err := user.LookupGroupId(id); err == nil {
		return found.Name
	}
	return id
}

func pathsOf(parents []parent, steps []*step) []string {
	paths := make([]string, 0, len(parents)+len(steps))
	for _, dir := range parents {
		paths = append(paths, dir.at.String())
	}
	for _, s := range steps {
		if !isTemporary(s.have.at.name()) && (!s.private || s.have.at.name() == privateName) {
			paths = append(paths, s.have.at.String())
		}
	}
	return paths
}

func replacedBy(steps []*step) (paths []string) {
	for _, s := range steps {
		if s.changesWay() {
			paths = append(paths, s.have.at.String())
		}
	}
	return paths
}

// isPrivate reports whether others cannot read one side of a step's content.
func (s *step) isPrivate() bool {
	source, copies := s.want.Content.(Entry)
	return s.have.Type == TypeFile && s.have.attributes.closed() || s.finalAttributes().closed() || copies && source.attributes.closed() || s.want.wasClosed
}

func (a attributes) closed() bool { return a[modeBits] != unset && a[modeBits]&unix.S_IROTH == 0 }
