package journal

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"go.etcd.io/bbolt"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestReadingNoJournalMakesNone(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "missing")} {
		snapshot, err := Read(path)
		must(t, err)
		if left, _ := os.ReadDir(dir); len(left) > 0 || scanned(t, snapshot, Records, "") != nil {
			t.Errorf("reading %s left %v", path, left)
		}
	}
}

func TestOpenAfterACrashWhileMakingIt(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, databaseName+".new"), []byte("half"), 0o644))
	info, err := os.Stat(reopen(t, dir).path())
	must(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestJournalInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filled(t)
		reopen(t, dir)
		_, openErr := Open(dir)
		_, readErr := Read(dir)
		if !errors.Is(openErr, ErrInUse) || !errors.Is(readErr, ErrInUse) {
			t.Errorf("got %v and %v", openErr, readErr)
		}
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := filled(t)
	db, err := bbolt.Open(filepath.Join(dir, databaseName), 0o600, nil)
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, fmt.Append(nil, format+1)) }))
	must(t, db.Close())
	_, err = Open(dir)
	wantError(t, err, "use a newer tend")
	_, err = Read(dir)
	wantError(t, err, "use a newer tend")

	var wire bytes.Buffer
	must(t, gob.NewEncoder(&wire).Encode(encodedSnapshot{Format: format + 1}))
	_, err = Decode(&wire)
	wantError(t, err, "use a newer tend")
	_, err = Decode(strings.NewReader("noise"))
	wantError(t, err, "reading a copy of the state")
}

func TestDamagedFileIsExplainedAndLeftAlone(t *testing.T) {
	var writes []Write
	for i := range 1000 {
		writes = append(writes, Write{Records, fmt.Sprint(i), bytes.Repeat([]byte("x"), 200)})
	}
	sound, err := os.ReadFile(filepath.Join(filled(t, writes...), databaseName))
	must(t, err)
	metaPages := 2 * os.Getpagesize()
	overwritten := func(with byte) []byte {
		return append(bytes.Clone(sound[:metaPages]), bytes.Repeat([]byte{with}, len(sound)-metaPages)...)
	}
	uses := map[string]func(dir string) error{
		"read": func(dir string) error {
			_, err := Read(dir)
			return err
		},
		"open": func(dir string) error {
			b, err := Open(dir)
			if err == nil {
				err = b.Close()
			}
			return err
		},
	}
	for damage, content := range map[string][]byte{
		"empty":           {},
		"text":            []byte("this is no database\n"),
		"zeros":           make([]byte, len(sound)),
		"one page":        sound[:metaPages/2],
		"only meta pages": sound[:metaPages],
		"a quarter":       sound[:len(sound)/4],
		"zeroed pages":    overwritten(0),
		"garbled pages":   overwritten(0xa5),
	} {
		for name, use := range uses {
			t.Run(damage+"/"+name, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), databaseName)
				must(t, os.WriteFile(path, content, 0o600))
				wantError(t, use(filepath.Dir(path)), path+" is damaged")
				if now, _ := os.ReadFile(path); !bytes.Equal(now, content) {
					t.Error("the file was changed")
				}
			})
		}
	}
}
