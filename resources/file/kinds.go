// Package file provides the kinds that manage files, directories and symbolic
// links, and the data source that reads a file.
package file

import "github.com/tend/tend/engine"

// Kinds returns the kinds of this package.
func Kinds() []*engine.Kind { return nil }
