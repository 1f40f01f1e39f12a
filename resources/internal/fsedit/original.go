package fsedit

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/tend/tend/engine/resource"
)

// An original is what was at a path before tend changed it. All kinds share it, and
// every later version must read it.
//
// The part "" holds the whole entry, from before tend first rewrote it. The parts "mode",
// "owner" and "group" hold just that attribute, from a time when tend had not rewritten the
// entry, and so they outrank the whole one. Any other part is a [pastLines]. Names and targets
// are percent-encoded, since JSON keeps only UTF-8.
type original struct {
	Type   Type              `json:"type"`
	Mode   *Mode             `json:"mode,omitempty"`
	UID    *int              `json:"uid,omitempty"`
	GID    *int              `json:"gid,omitempty"`
	Size   int64             `json:"size,omitempty"`
	Target string            `json:"target,omitempty"`
	Device uint64            `json:"device,omitempty"`
	Xattrs map[string][]byte `json:"xattrs,omitempty"`
	// Inode is set for an entry that had hard links, and is the same for them all.
	Inode string `json:"inode,omitempty"`
	// Memo is set in a previous state, to return with it.
	Memo *memo `json:"memo,omitempty"`
}

func escape(name string) string {
	return strings.ReplaceAll(url.PathEscape(name), "%2F", "/")
}

const wholePart = ""

// A savedOriginal is one from the journal.
type savedOriginal struct {
	original
	saved resource.Saved
}

// wholeOriginalOf returns nil if there is none.
func (j job) wholeOriginalOf(at place) (*savedOriginal, error) { return j.originalOf(at, wholePart) }

func (j job) originalOf(at place, part string) (*savedOriginal, error) {
	saved, ok, err := j.run.Backups().OriginalOf(at.thing(), part)
	if !ok {
		return nil, err
	}
	was := &savedOriginal{saved: saved}
	return was, saved.Decode(&was.original)
}

func parentOriginals(parents []parent) (all []resource.Original) {
	for _, dir := range parents {
		all = append(all, resource.Original{Of: dir.at.thing(), State: original{Type: TypeAbsent}, Shared: true})
	}
	return all
}

// touch saves nothing. It lets the resource's revert find a path, and pass on what is left of it.
func touch(path string) resource.Original {
	return resource.Original{Of: resource.Path(path), Part: "touch", Passing: true}
}

func (p *Plan) originals(parents []parent, steps []*step) ([]resource.Original, error) {
	all := parentOriginals(parents)
	for _, s := range steps {
		switch {
		case isTemporary(s.have.at.name()):
		case !s.rewrites:
			whole, err := p.wholeOriginalOf(s.have.at)
			if err != nil {
				return nil, err
			}
			all = append(all, attributeOriginals(s, whole)...)
		default:
			if err := p.renewOriginal(s); err != nil {
				return nil, err
			}
			all = append(all, p.wholeOriginal(s))
		}
	}
	return all, nil
}

func (j job) wholeOriginal(s *step) resource.Original {
	was := newOriginal(s.have.Type, s.have.attributes)
	was.Target, was.Device, was.Memo = escape(s.have.target), s.have.device, s.lastMemo()
	was.Inode = s.have.sharedInode()
	was.Xattrs = make(map[string][]byte, len(s.xattrs))
	for attribute, value := range s.xattrs {
		was.Xattrs[escape(attribute)] = []byte(value)
	}
	if s.have.Type != TypeFile {
		return resource.Original{Of: s.have.at.thing(), State: was}
	}
	was.Size = s.have.Size
	return resource.Original{Of: s.have.at.thing(), State: was, Content: func() (io.ReadCloser, error) {
		if s.have.Size > quickOriginal {
			j.run.Worker().Slow() // before the file is open, since many may wait here
		}
		return j.open(s.have)
	}}
}

func (s *step) lastMemo() *memo {
	if !s.last.Rewritten {
		return nil
	}
	return &s.last
}

// quickOriginal is the most content that the engine saves without calling it slow.
const quickOriginal = 32 << 10

// attributeOriginals are no originals where the whole one, if there is any, has them.
func attributeOriginals(s *step, whole *savedOriginal) (all []resource.Original) {
	for i, attribute := range attributeNames {
		if s.want.attributes.changes(s.have.attributes, i) {
			one := unmanaged()
			one[i] = s.have.attributes[i]
			was := newOriginal(s.have.Type, one)
			was.Memo = s.lastMemo()
			known := whole != nil && s.last.Rewritten && (!slices.Contains(s.last.Kept, attribute) || whole.attributes()[i] == one[i])
			all = append(all, resource.Original{Of: s.have.at.thing(), Part: attribute, State: was, Passing: known})
		}
	}
	return all
}

// dropContent forgets a whole original whose content is of no more use. It keeps the
// attributes that tend has changed since.
func (j job) dropContent(whole *savedOriginal, last memo) error {
	thing := whole.saved.Of
	for i, name := range attributeNames {
		one := unmanaged()
		one[i] = whole.attributes()[i]
		if one[i] == unset || slices.Contains(last.Kept, name) {
			continue
		}
		if err := j.run.Backups().Preserve(resource.Original{Of: thing, Part: name, State: newOriginal(whole.Type, one)}); err != nil {
			return err
		}
	}
	if err := j.run.State().RememberOf(thing, memo{}); err != nil {
		return err
	}
	return j.run.Backups().Forget(whole.saved)
}

func newOriginal(k Type, a attributes) original {
	was := original{Type: k}
	if a[modeBits] != unset && k != TypeLink {
		was.Mode = new(Mode(a[modeBits]))
	}
	if a[ownerID] != unset {
		was.UID = new(a[ownerID])
	}
	if a[groupID] != unset {
		was.GID = new(a[groupID])
	}
	return was
}

func (o original) attributes() attributes {
	a := unmanaged()
	if o.Mode != nil {
		a[modeBits] = int(*o.Mode)
	}
	if o.UID != nil {
		a[ownerID] = *o.UID
	}
	if o.GID != nil {
		a[groupID] = *o.GID
	}
	return a
}

// goal returns the goal that brings back a whole original.
func (o savedOriginal) goal() (want Goal, err error) {
	if o.Type != TypeAbsent && o.Type.format() == 0 {
		return want, fmt.Errorf("the state holds an original of the unknown type %q", o.Type)
	}
	want = Goal{Type: o.Type, attributes: o.attributes(), device: o.Device, wasClosed: o.attributes().closed()}
	if o.Type == TypeFile {
		want.Field, want.Content = "content", savedContent{o.saved, o.Size}
		if o.saved.IsLarge() {
			want.Content = largeOriginal{savedContent{o.saved, o.Size}}
		}
	}
	if o.Type == TypeFile || o.Type == TypeDirectory {
		want.xattrs = xattrs{}
		for escaped, value := range o.Xattrs {
			name, err := url.PathUnescape(escaped)
			if err != nil {
				return want, err
			}
			want.xattrs[name] = string(value)
		}
	}
	want.Target, err = url.PathUnescape(o.Target)
	return want, err
}

// savedContent is that of an original.
type savedContent struct {
	saved resource.Saved
	size  int64
}

func (c savedContent) Open() (io.ReadCloser, error) { return c.saved.Open() }

// A largeOriginal can be read only while a change is applied.
type largeOriginal struct{ savedContent }

func (largeOriginal) summary() string { return "the original" }

func (c savedContent) Length() int64 { return c.size }

func (c savedContent) Load(limit int64) (string, bool, error) { return loadFrom(c, limit) }
