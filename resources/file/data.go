package file

import (
	"context"
	_ "embed"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/fsedit"
)

//go:embed data_file.md
var dataDoc string

const maxDataSize = 64 << 20

type data struct {
	Path string `tend:"path,required,path,probed" doc:"The file to read."`
}

type dataOutputs struct {
	Exists  bool    `tend:"exists" doc:"Whether there is a file. A link that leads nowhere counts as none."`
	Content *string `tend:"content" doc:"The text of the file. Null if it is absent."`
}

func (d *data) Claims() resource.Claims {
	return resource.Claims{Needs: []resource.Thing{resource.Path(d.Path)}}
}

func (d *data) Watch(w resource.Watch) { w.Target(d.Path) }

func (d *data) CheckApply(_ context.Context, run resource.Run) error {
	return fsedit.RetryIfDisturbed(func() error {
		outputs, err := readSettled(run.Cause().WatchFired, func() (dataOutputs, error) { return d.read(run) })
		run.Output(outputs)
		return err
	})
}

// saveTime lets a writer that has just truncated or removed a file fill it again.
const saveTime = 20 * time.Millisecond

// readSettled looks twice before it believes that a file has become empty or
// absent, since that is how a save begins and a watch is quick enough to see it.
func readSettled(justChanged bool, read func() (dataOutputs, error)) (dataOutputs, error) {
	outputs, err := read()
	if err != nil || !justChanged || outputs.Exists && *outputs.Content != "" {
		return outputs, err
	}
	time.Sleep(saveTime)
	return read()
}

func (d *data) read(run resource.Run) (dataOutputs, error) {
	have, err := fsedit.Stat(d.Path)
	if err != nil || !have.Exists() {
		return dataOutputs{}, err
	}
	if have.Type != fsedit.TypeFile {
		return dataOutputs{}, fmt.Errorf("%s is a %s, not a regular file", d.Path, have.Type)
	}
	if have.Size > fsedit.SmallContent {
		run.Worker().Slow()
	}
	text, whole, err := have.Load(maxDataSize)
	switch {
	case err != nil:
		return dataOutputs{}, err
	case !whole:
		return dataOutputs{}, fmt.Errorf("%s is larger than the limit of %d MiB", d.Path, maxDataSize>>20)
	case !utf8.ValidString(text):
		return dataOutputs{}, fmt.Errorf("%s is not UTF-8 text: it may be binary, Latin-1 or UTF-16", d.Path)
	}
	return dataOutputs{Exists: true, Content: &text}, nil
}
