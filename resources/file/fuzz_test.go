package file

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzMode(f *testing.F) {
	f.Add("644")
	f.Add("07777")
	f.Fuzz(func(t *testing.T, text string) {
		var m mode
		if m.UnmarshalText([]byte(text)) == nil && strings.TrimLeft(m.String(), "0") != strings.TrimLeft(text, "0") {
			t.Fatalf("it reads as %s", m)
		}
	})
}

func FuzzChecksum(f *testing.F) {
	f.Add("SHA256:" + strings.Repeat("aB", 32))
	f.Add(strings.Repeat("0", 40) + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseChecksum(text)
		if err != nil || text == "" {
			return
		}
		if again, err := parseChecksum(c.algorithm + ":" + c.digits); err != nil || again != c || !c.isSet() {
			t.Fatalf("it reads as %v, and that as %v: %v", c, again, err)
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
		if err == nil && !strings.HasPrefix(part[len(attribute):], "@") && !isWithin(filepath.Clean(path), "/tree") {
			t.Fatalf("%q leads out of the tree", path)
		}
	})
}
