package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFileLastsAsLongAsItsEntry(t *testing.T) {
	dir := t.TempDir()
	b, err := Open(dir)
	must(t, err)
	kept, err := b.SaveFile(strings.NewReader("kept"))
	must(t, err)
	orphan, err := b.SaveFile(strings.NewReader("orphan"))
	must(t, err)
	must(t, errors.Join(b.Commit([]Write{{Files, kept, []byte{1}}}), b.Close()))

	b = reopen(t, dir)
	wantGone := func(name string) {
		t.Helper()
		if _, err := b.OpenFile(name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("opening %s gives %v", name, err)
		}
	}
	wantGone(orphan)
	file, err := b.OpenFile(kept)
	must(t, err)
	content, err := io.ReadAll(file)
	must(t, errors.Join(err, file.Close()))
	if string(content) != "kept" {
		t.Errorf("the content is %q", content)
	}
	must(t, b.Commit([]Write{{Files, kept, nil}}))
	wantGone(kept)
}

func TestFailedSaveLeavesNoFile(t *testing.T) {
	b := reopen(t, t.TempDir())
	_, err := b.SaveFile(iotest.ErrReader(errors.New("unreadable")))
	wantError(t, err, "unreadable")
	if left, _ := os.ReadDir(filepath.Join(b.dir, filesDir)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestRescueTakesAnyName(t *testing.T) {
	b := reopen(t, t.TempDir())
	seen := map[string]bool{}
	for _, name := range []string{"/etc/motd", "/run/motd", "../../up", "a*b", "/", "", strings.Repeat("é", 200)} {
		where, err := b.Rescue(name, strings.NewReader(name))
		must(t, err)
		content, err := os.ReadFile(where)
		must(t, err)
		info, err := os.Stat(where)
		must(t, err)
		if string(content) != name || info.Mode() != 0o600 || seen[where] || filepath.Dir(where) != filepath.Join(b.dir, rescuedDir) {
			t.Errorf("%q went to %s, with mode %v", name, where, info.Mode())
		}
		seen[where] = true
	}
}
