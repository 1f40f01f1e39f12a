package git

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"

	"github.com/tend/tend/engine/resource"
)

// pathOriginal is as much as a checkout needs of what the kinds that manage files keep of a path.
type pathOriginal struct {
	Type string `json:"type"`
}

// madeParent is the original of a directory that goes with the last thing in it.
func madeParent(dir string) resource.Original {
	return resource.Original{Of: resource.Path(dir), State: pathOriginal{resource.WantAbsent}, Shared: true}
}

func isMadeParent(run resource.Run, dir string) bool {
	var was pathOriginal
	saved, ok, _ := run.Backups().OriginalOf(resource.Path(dir), "") // in doubt it stays
	return ok && saved.Decode(&was) == nil && was.Type == resource.WantAbsent
}

// isAsWritten reports whether nobody has changed an entry since tend wrote or removed it.
func isAsWritten(run resource.Run, path resource.Thing) bool {
	var last struct {
		SHA256 string `json:"sha256"`
		Edited bool   `json:"edited"`
	}
	known, _ := run.State().RecallOf(path, &last) // in doubt somebody has
	content, err := readRegular(path.Name)
	target, notLink := os.Readlink(path.Name)
	if notLink == nil {
		content, err = []byte(target), nil
	}
	sum := sha256.Sum256(content)
	return known && !last.Edited && (errors.Is(err, fs.ErrNotExist) || err == nil && hex.EncodeToString(sum[:]) == last.SHA256)
}
