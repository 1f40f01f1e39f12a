// Package file provides the kinds whose work ends in files: files, directories and
// links; downloads, archives and cron jobs; lines; and the settings of the kernel
// that are stored as lines.
//
// Those that manage whole entries, and their reverts, work the same way. Each inspects
// the [entry] at a [place], and tells a [plan] its [goal] for it. The plan keeps a
// [step] for each difference. A [writer] carries the steps out, and leaves it to the
// shared [committer] to sync, rename and sync again.
//
// Those that manage lines turn their [Lines] into an [amendment]. The [editor] gathers
// the amendments of one file, and one writer makes them all.
//
// Several resources may hold one path. Each keeps to the parts that it claims, and asks
// the engine for the other [holders]. The [original] and the [memo] belong to the path.
package file

import (
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/file/internal/mounts"
)

// Kinds returns the package's kinds. The resources of one call share their disk syncs.
func Kinds() []*resource.Kind {
	commits := newCommitter()
	names, table := &procWatch{path: sysctlRoot + "kernel/hostname"}, &procWatch{path: mounts.TablePath}
	return []*resource.Kind{
		{Name: "file", Doc: fileDoc, Runs: resource.UserCommands, Upgrade: upgrade, Outputs: fileOutputs{}, New: func() resource.Resource { return &file{commits: commits} }},
		{Name: "directory", Doc: directoryDoc, New: func() resource.Resource { return &directory{commits: commits} }},
		{Name: "symlink", Doc: symlinkDoc, New: func() resource.Resource { return &symlink{commits: commits} }},
		{Name: "line", Doc: lineDoc, Runs: resource.UserCommands, New: func() resource.Resource { return &line{} }},
		{Name: "cron", Doc: cronDoc, New: func() resource.Resource { return &cron{commits: commits} }},
		{Name: "download", Doc: downloadDoc, Outputs: fileOutputs{}, New: func() resource.Resource { return &download{commits: commits} }},
		{Name: "archive", Doc: archiveDoc, Slow: true, New: func() resource.Resource { return &archive{commits: commits} }},
		{Name: "sysctl", Doc: sysctlDoc, New: func() resource.Resource { return &sysctl{} }},
		{Name: "hostname", Doc: hostnameDoc, New: func() resource.Resource { return &hostname{changes: names} }},
		{Name: "mount", Doc: mountDoc, Slow: true, Timeout: 5 * time.Minute, New: func() resource.Resource { return &mount{commits: commits, changes: table} }},
		{Name: "file", Data: true, Doc: dataDoc, Outputs: dataOutputs{}, New: func() resource.Resource { return &data{} }},
	}
}
