package journal

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns a closed journal's directory.
func filled(t *testing.T, writes ...Write) string {
	t.Helper()
	dir := t.TempDir()
	b, err := Open(dir)
	must(t, err)
	must(t, errors.Join(b.Commit(writes), b.Close()))
	return dir
}

func reopen(t *testing.T, dir string) *Bolt {
	t.Helper()
	b, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

func scanned(t *testing.T, j Journal, table Table, prefix string) (entries []string) {
	t.Helper()
	must(t, j.Scan(table, prefix, func(key string, value []byte) error {
		entries = append(entries, key+"="+string(value))
		return nil
	}))
	return entries
}

var readers = map[string]func(t *testing.T, dir string) Journal{
	"bolt": func(t *testing.T, dir string) Journal { return reopen(t, dir) },
	"snapshot": func(t *testing.T, dir string) Journal {
		snapshot, err := Read(dir)
		must(t, err)
		return snapshot
	},
	"snapshot from another process": func(t *testing.T, dir string) Journal {
		snapshot, err := Take(reopen(t, dir))
		must(t, err)
		var wire bytes.Buffer
		must(t, snapshot.Encode(&wire))
		snapshot, err = Decode(&wire)
		must(t, err)
		return snapshot
	},
}

func TestEveryJournalReadsAlike(t *testing.T) {
	for name, read := range readers {
		t.Run(name, func(t *testing.T) {
			j := read(t, filled(t,
				Write{Records, "b", []byte("4")}, Write{Notes, "a", []byte("note")},
				Write{Records, "ab", []byte("3")}, Write{Records, "a\x00part", []byte("2")}, Write{Records, "a", []byte("1")},
			))
			for key, want := range map[string][]byte{"a": []byte("1"), "b": []byte("4"), "aa": nil, "z": nil} {
				got, err := j.Get(Records, key)
				if err != nil || !bytes.Equal(got, want) || (got == nil) != (want == nil) {
					t.Errorf("Get(%q) = %q, %v", key, got, err)
				}
			}
			for prefix, want := range map[string][]string{
				"":      {"a=1", "a\x00part=2", "ab=3", "b=4"},
				"a\x00": {"a\x00part=2"},
				"aa":    nil,
				"z":     nil,
			} {
				if got := scanned(t, j, Records, prefix); !slices.Equal(got, want) {
					t.Errorf("Scan(%q) = %q, want %q", prefix, got, want)
				}
			}
			if got := scanned(t, j, Memos, ""); got != nil {
				t.Errorf("an empty table has %q", got)
			}
			enough := errors.New("enough")
			if err := j.Scan(Records, "", func(string, []byte) error { return enough }); !errors.Is(err, enough) {
				t.Errorf("the error of a visit became %v", err)
			}
		})
	}
}

func TestSnapshotIsReadOnlyAndHoldsSmallContents(t *testing.T) {
	snapshot, err := Read(filled(t, Write{Contents, "a", []byte("secret")}))
	must(t, err)
	if got := scanned(t, snapshot, Contents, ""); len(got) != 1 || got[0] != "a=secret" {
		t.Errorf("it holds %q", got)
	}
	_, saveErr := snapshot.SaveFile(nil)
	_, openErr := snapshot.OpenFile("a")
	_, rescueErr := snapshot.Rescue("a", nil)
	for _, err := range []error{snapshot.Commit(nil), saveErr, openErr, rescueErr} {
		if !errors.Is(err, errReadOnly) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCommitIsAtomic(t *testing.T) {
	b := reopen(t, filled(t, Write{Notes, "a", []byte("1")}, Write{Notes, "b", []byte("1")}))
	if b.Commit([]Write{{Notes, "a", []byte("2")}, {Records, "", []byte("no key")}}) == nil {
		t.Fatal("an empty key was taken")
	}
	must(t, b.Commit([]Write{{Notes, "b", nil}, {Notes, "never there", nil}}))
	if got := scanned(t, b, Notes, ""); !slices.Equal(got, []string{"a=1"}) {
		t.Errorf("the notes are %q", got)
	}
}
