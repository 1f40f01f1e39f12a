package fsedit

import (
	"cmp"
	"fmt"

	"github.com/tend/tend/engine/resource"
)

const (
	Present       = "present"
	Absent        = "absent"
	NotWhenAbsent = `it cannot be set when state is "absent"`
)

// FindSource returns what a source argument names, and fails unless that has the type.
func FindSource(run resource.Run, path string, want Type) (Entry, error) {
	if err := awaitSource(run, path); err != nil {
		return Entry{}, err
	}
	source, err := Stat(path)
	switch {
	case err != nil:
		return source, fmt.Errorf("source: %w", err)
	case !source.Exists():
		return source, fmt.Errorf("the source %s does not exist", path)
	case source.Type != want:
		return source, fmt.Errorf("the source %s is a %s, not a %s", path, source.Type, want)
	}
	return source, nil
}

// awaitSource ends a plan whose source is yet to be changed, also behind a link.
func awaitSource(run resource.Run, path string) error {
	if run.Neighbours().AwaitAncestors() == nil {
		return nil
	}
	return cmp.Or(run.Neighbours().Await(resource.Path(path)), run.Neighbours().Await(resource.Path(RealPath(path))))
}

// HoldsSecret reports whether another resource puts a secret in a source.
func HoldsSecret(run resource.Run, path string) bool {
	return holders(run.Neighbours().Holders(resource.Path(RealPath(path)))).holdSecret()
}

// Stat returns what a path leads to, through any links. It serves only to read that.
func Stat(path string) (Entry, error) { return place{root: path, follow: true}.inspect() }
