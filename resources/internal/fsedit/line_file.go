package fsedit

import (
	"fmt"
	"strings"

	"github.com/tend/tend/resources/internal/lines"
)

const maxSharedFile = 64 << 20

// A sharedFile is one of which resources manage only some lines.
type sharedFile struct {
	Entry
	content string
	text    *lines.Text
}

// readShared takes a missing file for one with no lines.
func readShared(have Entry) (sharedFile, error) {
	f, err := loadShared(have)
	if err != nil {
		return f, err
	}
	return f.parsed()
}

func loadShared(have Entry) (f sharedFile, err error) {
	f.Entry = have
	whole := true
	switch f.Type {
	case TypeAbsent:
	case TypeFile:
		f.content, whole, err = f.Load(maxSharedFile)
	default:
		err = &obstacleError{f.at, "a " + string(f.Type) + " and not a file"}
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
