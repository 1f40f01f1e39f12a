// Package workload defines W(N): N one-line files with a mode, a hundred to a
// managed directory. Paths are relative to a root that already exists.
package workload

import "strconv"

// The modes differ from every default, so a tool that ignores them is found out.
const (
	FileMode      = 0o640
	DirectoryMode = 0o750
)

// PerDirectory is how many files share a directory.
const PerDirectory = 100

// Directories is the number of directories in W(n).
func Directories(n int) int { return (n + PerDirectory - 1) / PerDirectory }

// Directory is the path of directory d.
func Directory(d int) string { return "d" + strconv.Itoa(d) }

// File is the path of file i.
func File(i int) string { return Directory(i/PerDirectory) + "/f" + strconv.Itoa(i) }

// Content is what file i holds.
func Content(i int) string { return "line " + strconv.Itoa(i) + "\n" }
