package engine

import (
	"io"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
)

const lostAsSecret = "it may hold a secret"

func (r *run) wantsOverwrites() bool {
	return r.program.options.KeepOverwritten && !r.dry && !r.reverting && !r.job.Undo
}

// readOverwrites only copies to memory. Nothing of it can fail the change.
func (r *run) readOverwrites(list []resource.Overwrite) (read []event.Overwritten) {
	if !r.wantsOverwrites() {
		return nil
	}
	for _, o := range list {
		kept := event.Overwritten{Item: o.Item}
		switch {
		case o.Secret || r.vertex.Sensitive != nil || r.note.Sensitive:
			kept.Lost = lostAsSecret
		case r.overwrittenSize+o.Size > resource.MaxOverwritten:
			kept.Lost = "it is too large"
		default:
			var err error
			kept.Content, err = readOverwrite(o)
			if err != nil {
				kept.Content, kept.Lost = nil, "it could not be read"
			}
			r.overwrittenSize += o.Size
		}
		read = append(read, kept)
	}
	return read
}

func readOverwrite(o resource.Overwrite) ([]byte, error) {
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
func (r *run) keepOverwritten(list []event.Overwritten) {
	if list == nil {
		return
	}
	scrub := r.program.scrubOutput
	for _, o := range list {
		if text := string(o.Content); scrub(text) != text {
			o.Content, o.Lost = nil, lostAsSecret
		}
		o.Item = scrub(o.Item)
		r.overwritten = append(r.overwritten, o)
	}
}

// hideOverwritten drops the content, whose diff has a secret.
func hideOverwritten(list []event.Overwritten) {
	for i, o := range list {
		list[i] = event.Overwritten{Item: o.Item, Lost: lostAsSecret}
	}
}
