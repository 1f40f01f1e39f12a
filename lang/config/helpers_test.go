package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tend/tend/resources"
)

var kinds = slices.Concat(resources.Kinds(), resources.FleetKinds(nil))

// unsaved is a directory that does not exist, for programs that are only in an overlay.
const unsaved = "/nonexistent/program"

// analyze takes a txtar archive, whose leading text is main.hcl.
func analyze(archive string) Analysis {
	parsed := txtar.Parse([]byte(archive))
	files := Overlay{}
	for _, file := range append(parsed.Files, txtar.File{Name: "main.hcl", Data: parsed.Comment}) {
		files[filepath.Join(unsaved, file.Name)] = file.Data
	}
	return Analyze(unsaved, Options{Kinds: kinds, Files: files})
}

func short(at hcl.Range) string { return strings.TrimPrefix(at.String(), unsaved+"/") }

func summaries(a Analysis) (all []string) {
	for _, diag := range a.Diagnostics {
		all = append(all, short(*diag.Subject)+" "+diag.Summary)
	}
	return all
}

// symbols gives each declaration of a file with the lines of its references.
func symbols(a Analysis, file string) (all []string) {
	for _, symbol := range a.Index.Symbols(filepath.Join(unsaved, file)) {
		text := symbol.Name
		for _, at := range symbol.References {
			text += fmt.Sprint(" ", at.Start.Line)
		}
		all = append(all, text)
	}
	return all
}

func assertList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// assertUntouched fails the test if, by its end, anything below dir was made, removed or written.
func assertUntouched(t *testing.T, dir string) {
	snapshot := func() (entries []string) {
		must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			info, err := os.Lstat(path)
			if err == nil {
				entries = append(entries, fmt.Sprint(path, info.Mode(), info.Size(), info.ModTime()))
			}
			return err
		}))
		return entries
	}
	before := snapshot()
	t.Cleanup(func() { assertList(t, snapshot(), before...) })
}
