package engine

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
)

// MaxOverwritten is how much of what one run destroys its event carries.
const MaxOverwritten = 4 << 20

// Overwrite is content that a change destroys, and that somebody may want back.
type Overwrite struct {
	// Item is as in a [Diff].
	Item string
	Size int64
	// Secret says so of content that no sensitive argument gives away.
	Secret bool
	// Original says that it is saved as one.
	Original bool
	Open     func() (io.ReadCloser, error)
}

// Overwritten is what has become of an [Overwrite].
type Overwritten struct {
	Item    string
	Content []byte
	// Lost says why there is no content.
	Lost string

	secret, original bool
}

const lostAsSecret = "it may hold a secret"

// WantsOverwrites reports whether [Change.Overwrites] is of any use.
func (r *Run) WantsOverwrites() bool {
	return r.program.options.KeepOverwritten && !r.dry && !r.reverting && !r.job.Undo
}

// readOverwrites only copies to memory. Nothing of it can fail the change.
func (r *Run) readOverwrites(list []Overwrite) (read []Overwritten) {
	if !r.WantsOverwrites() {
		return nil
	}
	for _, o := range list {
		kept := Overwritten{Item: o.Item, original: o.Original, secret: o.Secret || r.vertex.Sensitive != nil || r.note.Sensitive}
		switch {
		case r.overwrittenSize+o.Size > MaxOverwritten:
			kept.Lost = "it is too large"
		default:
			var err error
			if kept.Content, err = o.read(); err != nil {
				kept.Content, kept.Lost = nil, "it could not be read"
			}
			r.overwrittenSize += o.Size
		}
		read = append(read, kept)
	}
	return read
}

func (o Overwrite) read() ([]byte, error) {
	from, err := o.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = from.Close() }() // it was only read
	content := make([]byte, o.Size)
	_, err = io.ReadFull(from, content)
	return content, err
}

// keepOverwritten comes after the change, since the search for secrets takes time.
func (r *Run) keepOverwritten(list []Overwritten) {
	if list == nil {
		return
	}
	scrub, secretInDiff := r.program.scrubOutput, r.program.scrubChanges(r.markedChanges())
	for _, o := range list {
		text := string(o.Content)
		if o.Lost == "" && (o.secret || secretInDiff || scrub(text) != text) {
			o.Content, o.Lost = nil, lostAsSecret+r.rescueOverwritten(o)
		}
		o.Item = scrub(o.Item)
		r.overwritten = append(r.overwritten, o)
	}
}

// rescueOverwritten keeps beside the originals what the history may not hold, and says so. The
// name of the copy is not told, since it has a digest of the content.
func (r *Run) rescueOverwritten(o Overwritten) string {
	if o.original || !r.KeepsOriginals() {
		return ""
	}
	where, err := r.Rescue(cmp.Or(o.Item, r.Path()), bytes.NewReader(o.Content))
	if err != nil {
		return ", and no copy could be made: " + r.program.scrubOutput(err.Error())
	}
	return ": a copy is in " + r.program.scrubOutput(filepath.Dir(where))
}

// hideOverwritten drops the content, whose diff has a secret.
func (e *Event) hideOverwritten() {
	for i, o := range e.Overwritten {
		e.Overwritten[i] = Overwritten{Item: o.Item, Lost: cmp.Or(o.Lost, lostAsSecret)}
	}
}
