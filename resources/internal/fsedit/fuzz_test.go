package fsedit

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzMode(f *testing.F) {
	f.Add("644")
	f.Add("07777")
	f.Fuzz(func(t *testing.T, text string) {
		var m Mode
		if m.UnmarshalText([]byte(text)) == nil && strings.TrimLeft(m.String(), "0") != strings.TrimLeft(text, "0") {
			t.Fatalf("it reads as %s", m)
		}
	})
}

// FuzzPartOfAnOriginal covers the names under which a journal of format 1 has the files of a tree.
func FuzzPartOfAnOriginal(f *testing.F) {
	f.Add("mode/a%20b/c")
	f.Add("@/followed/%ff")
	f.Add("/..%2Fout")
	f.Fuzz(func(t *testing.T, part string) {
		path, attribute, err := formerPath("/tree", part)
		if err == nil && !strings.HasPrefix(part[len(attribute):], "@") && !IsWithin(filepath.Clean(path), "/tree") {
			t.Fatalf("%q leads out of the tree", path)
		}
	})
}
