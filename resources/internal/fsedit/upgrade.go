package fsedit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/lines"
)

// In a journal of format 1 each resource had originals and a memo of its own. A part was
// "" for its path, "/a/b" below that, and "@/a/b" where a link led, with "mode", "owner" or
// "group" in front for one attribute. The parts of a resource with lines held those.

// candidate is what one resource had saved of a whole entry.
type candidate struct {
	savedOriginal
	former resource.LegacyState
	memo   memo
}

// upgrader gathers what all resources had saved of each path.
type upgrader struct {
	resource.Upgrade
	wholes     map[string][]candidate
	memos      map[string]memo
	savedLines map[string][]formerLines
}

type formerLines struct {
	rule lines.Rule
	savedLines
}

// An EntryOwner is a resource whose entries a journal of format 1 may hold. A new kind has no use for it.
type EntryOwner interface{ EntryPath() string }

// Upgrade serves every [EntryOwner] and [LineEditor] at once, since they may share paths.
func Upgrade(journal resource.Upgrade) (err error) {
	u := &upgrader{journal, map[string][]candidate{}, map[string]memo{}, map[string][]formerLines{}}
	for _, space := range []string{"path", "archive", "line", "sysctl", "setting", "mount"} {
		formers, failure := u.States(space)
		err = errors.Join(err, failure)
		for _, f := range formers {
			if space == "path" || space == "archive" {
				err = errors.Join(err, u.entries(f))
			} else if editor, ok := f.Resource.(LineEditor); ok {
				err = errors.Join(err, u.lines(f, editor.Lines()))
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(u.wholes)) {
		err = errors.Join(err, u.choose(path))
	}
	for path := range u.savedLines {
		if _, known := u.memos[path]; !known {
			u.memos[path] = linesOfEarlierTend(len(u.wholes[path]) > 0)
		}
	}
	for path, m := range u.memos {
		err = errors.Join(err, u.Remember(resource.Path(path), m))
	}
	return err
}

// linesOfEarlierTend is the memo of a file whose whole original is not known, but for
// that tend may have made it.
func linesOfEarlierTend(made bool) memo {
	m := memo{Rewritten: true, OnlyLines: true, Edited: true, SHA256: inDoubt}
	if !made {
		m.Kept = keptWhole()
	}
	return m
}

// formerPath returns the real path of a part, and its attribute if it is of only one.
func formerPath(root, part string) (path, attribute string, err error) {
	root = filepath.Join(RealPath(filepath.Dir(root)), filepath.Base(root))
	start := strings.IndexAny(part, "/@")
	if start < 0 {
		return root, part, nil
	}
	path, err = url.PathUnescape(part[start+1:])
	switch followed := part[start] == '@'; {
	case err == nil && followed && filepath.IsAbs(path):
		return path, part[:start], nil
	case err == nil && !followed && filepath.IsLocal(path):
		return filepath.Join(root, path), part[:start], nil
	}
	return "", "", fmt.Errorf("the state holds an original with the damaged name %q", part)
}

func (u *upgrader) entries(f resource.LegacyState) error {
	root := f.Key.Name
	owner, isOwner := f.Resource.(EntryOwner)
	switch {
	case !isOwner && (f.Resource != nil || !f.Key.IsPath()):
		return nil // such as a pippet
	case !f.Key.IsPath():
		root = owner.EntryPath()
	}
	memos := map[string]memo{}
	if f.Memo != nil {
		if err := json.Unmarshal(f.Memo, &memos); err != nil {
			return err
		}
	}
	u.SetMemo(f, nil)
	byPath := map[string]memo{}
	for name, m := range memos {
		path, _, err := formerPath(root, name)
		if err != nil {
			return err
		}
		m.Rewritten = true
		byPath[path] = m
		u.addMemo(path, m)
		u.Touch(f, resource.Path(path))
	}
	return u.moveEntries(f, root, byPath)
}

// addMemo keeps the memo of the last writer. An attribute was only ever carried over if all say so.
func (u *upgrader) addMemo(path string, m memo) {
	if other, known := u.memos[path]; known {
		kept := slices.DeleteFunc(slices.Clone(m.Kept), func(name string) bool { return !slices.Contains(other.Kept, name) })
		if m.SHA256 != digestOnDisk(path) {
			m = other
		}
		m.Kept = kept
	}
	u.memos[path] = m
}

func digestOnDisk(path string) string {
	have, err := place{root: path}.inspect()
	if err != nil || have.Type != TypeFile {
		return Fingerprint(have.target)
	}
	return digestOfContent(have)
}

// digestOfContent is empty for what cannot be read.
func digestOfContent(c Content) string {
	from, err := c.Open()
	if err != nil {
		return ""
	}
	defer func() { _ = from.Close() }() // it was only read
	sum, _ := digestOf(io.Discard, from)
	return sum.SHA256
}

func (u *upgrader) moveEntries(f resource.LegacyState, root string, memos map[string]memo) error {
	for i, saved := range slices.Concat(f.Originals, f.Previous) {
		was := savedOriginal{saved: saved}
		path, attribute, err := formerPath(root, saved.Part)
		if err = errors.Join(err, saved.Decode(&was.original)); err != nil {
			return err
		}
		if f.Resource != nil {
			u.Touch(f, resource.Path(path))
		}
		if attribute == wholePart && i < len(f.Originals) {
			u.wholes[path] = append(u.wholes[path], candidate{was, f, memos[path]})
		} else if err := u.Move(f, saved, resource.Original{Of: resource.Path(path), Part: attribute, State: was.original}); err != nil {
			return err
		}
	}
	return nil
}

// choose keeps, of what several resources saved of one path, what is not the work of another.
func (u *upgrader) choose(path string) error {
	all := u.wholes[path]
	rank := func(c candidate) int {
		digest := Fingerprint(c.Target)
		if c.Type == TypeFile && len(all) > 1 {
			digest = digestOfContent(savedContent{c.saved, c.Size})
		}
		switch {
		case slices.ContainsFunc(all, func(other candidate) bool { return other.former.Key != c.former.Key && other.memo.SHA256 == digest }):
			return 0
		case c.Type == TypeDirectory:
			return 1
		case c.Type == TypeAbsent:
			return 2
		}
		return 3
	}
	best := slices.MaxFunc(all, func(a, b candidate) int { return cmp.Compare(rank(a), rank(b)) })
	for _, c := range all {
		if c.former.Key != best.former.Key || c.saved.Part != best.saved.Part {
			u.Drop(c.saved)
		}
	}
	chosen := resource.Original{Of: resource.Path(path), State: best.original}
	if content, ok := u.withoutLines(path, best); ok {
		best.Size = content.Length()
		chosen.State, chosen.Content = best.original, content.Open
	}
	return u.Move(best.former, best.saved, chosen)
}

// withoutLines takes out of a saved content the lines that tend had written before.
func (u *upgrader) withoutLines(path string, c candidate) (Literal, bool) {
	if c.Type != TypeFile || u.savedLines[path] == nil {
		return "", false
	}
	content, whole, err := savedContent{c.saved, c.Size}.Load(maxSharedFile)
	text, unfit := lines.Parse(content)
	if err != nil || !whole || unfit != nil {
		return "", false
	}
	for _, was := range u.savedLines[path] {
		if found, err := text.Find(was.rule); err == nil && Fingerprint(lines.Join(text.Lines(found))) == was.Wrote {
			text.Restore(was.Original, found)
		}
	}
	return Literal(text.String()), text.String() != content
}

func (u *upgrader) lines(f resource.LegacyState, l Lines) error {
	var was struct {
		Lines map[string]string `json:"lines"`
		linesMemo
	}
	if f.Memo != nil {
		if err := json.Unmarshal(f.Memo, &was); err != nil {
			return err
		}
	}
	for i, saved := range slices.Concat(f.Originals, f.Previous) {
		if !strings.HasPrefix(saved.Part, "@") {
			continue
		}
		was := savedLines{Wrote: was.Lines[saved.Part]}
		path, _, err := formerPath("/", saved.Part)
		if err = errors.Join(err, saved.Decode(&was.Original)); err != nil {
			return err
		}
		if i < len(f.Originals) {
			u.savedLines[path] = append(u.savedLines[path], formerLines{l.Rule, was})
		}
		u.Touch(f, resource.Path(path))
		if err := u.Move(f, saved, resource.Original{Of: resource.Path(path), Part: l.part(), State: was}); err != nil {
			return err
		}
	}
	if was.Lines != nil {
		kept, _ := json.Marshal(was.linesMemo) // it was just parsed
		u.SetMemo(f, kept)
	}
	return nil
}

// UpgradeLines moves what a resource of another package had saved of its lines, as texts
// alone, to the file that they are in.
func UpgradeLines(u resource.Upgrade, f resource.LegacyState, l Lines) (err error) {
	thing := resource.Path(RealPath(l.Path))
	for _, saved := range slices.Concat(f.Originals, f.Previous) {
		var texts []string
		err = errors.Join(err, saved.Decode(&texts))
		u.Touch(f, thing)
		err = errors.Join(err, u.Move(f, saved, resource.Original{Of: thing, Part: l.part(), State: savedLines{Original: lines.Unplaced(texts)}}))
	}
	return err
}

// UpgradeMade makes what such a resource had saved the original of a path that tend made.
func UpgradeMade(u resource.Upgrade, path string, holdsLines bool) error {
	thing := resource.Path(RealPath(path))
	if holdsLines {
		if err := u.Remember(thing, linesOfEarlierTend(true)); err != nil {
			return err
		}
	}
	return u.Preserve(resource.Original{Of: thing, State: original{Type: TypeAbsent}})
}
