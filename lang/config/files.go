package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tend/tend/lang/internal/source"
)

// Files is how a program's files are read. Paths are absolute.
type Files interface {
	// List returns the files of the module at path, which may itself be one.
	List(path string) ([]string, error)
	Read(path string) ([]byte, error)
}

// Overlay is the disk with some files replaced or added, such as an editor's unsaved buffers.
// Its keys are clean, absolute paths. A nil one is the disk as it is.
type Overlay map[string][]byte

// Read implements [Files].
func (o Overlay) Read(path string) ([]byte, error) {
	if content, ok := o[path]; ok {
		return content, nil
	}
	return source.Read(path)
}

// List implements [Files].
func (o Overlay) List(path string) ([]string, error) {
	if _, ok := o[path]; ok {
		return []string{path}, nil
	}
	files, err := source.List(path, isProgramFile)
	for file := range o {
		if name := filepath.Base(file); filepath.Dir(file) == path && isProgramFile(name) && !source.IsIgnored(name) {
			files, err = append(files, file), nil // the directory need not exist yet
		}
	}
	slices.Sort(files)
	return slices.Compact(files), err
}

func isProgramFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return strings.HasSuffix(name, ".hcl") && !strings.HasSuffix(name, ".vars.hcl")
}
