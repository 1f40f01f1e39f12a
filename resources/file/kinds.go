// Package file provides the kinds that manage files, directories and symbolic
// links, and the data source that reads a file.
//
// Every kind, and every revert, works the same way. It inspects the [entry] at
// a [place], and tells a [plan] its [goal] for it. The plan keeps a [step] for
// each difference. A [writer] carries the steps out, and leaves it to the shared
// [committer] to sync, rename and sync again.
package file

import "github.com/tend/tend/engine"

// Kinds returns the kinds file, directory and symlink and the data source file.
// The resources of one call share their disk syncs.
func Kinds() []*engine.Kind {
	commits := newCommitter()
	return []*engine.Kind{
		{Name: "file", Doc: fileDoc, Outputs: fileOutputs{}, New: func() engine.Resource { return &file{commits: commits} }},
		{Name: "directory", Doc: directoryDoc, New: func() engine.Resource { return &directory{commits: commits} }},
		{Name: "symlink", Doc: symlinkDoc, New: func() engine.Resource { return &symlink{commits: commits} }},
		{Name: "file", Data: true, Doc: dataDoc, Outputs: dataOutputs{}, New: func() engine.Resource { return &data{} }},
	}
}
