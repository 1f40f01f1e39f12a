package file

import (
	"fmt"
	"strings"

	"github.com/tend/tend/resources/internal/lines"
)

const maxSharedFile = 64 << 20

// A sharedFile is one of which resources manage only some lines.
type sharedFile struct {
	entry
	content string
	text    *lines.Text
}

// readShared takes a missing file for one with no lines.
func readShared(have entry) (sharedFile, error) {
	f, err := loadShared(have)
	if err != nil {
		return f, err
	}
	return f.parsed()
}

func loadShared(have entry) (f sharedFile, err error) {
	f.entry = have
	whole := true
	switch f.kind {
	case absentKind:
	case fileKind:
		f.content, whole, err = f.load(maxSharedFile)
	default:
		err = &obstacle{f.at, "a " + string(f.kind) + " and not a file"}
	}
	if err == nil && !whole {
		err = fmt.Errorf("%s is larger than 64 MiB, the limit for editing lines", f.at)
	}
	return f, err
}

func (f sharedFile) parsed() (_ sharedFile, err error) {
	f.text, err = lines.ParseWithNUL(f.content)
	if err != nil {
		return f, fmt.Errorf("%s: %w", f.at, err)
	}
	return f, nil
}

func (f sharedFile) hasNUL() bool { return strings.Contains(f.content, "\x00") }

func (f sharedFile) find(rule lines.Rule) ([]int, error) {
	found, err := f.text.Find(rule)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.at, err)
	}
	return found, nil
}
