package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func FuzzSnapshot(f *testing.F) {
	var seed bytes.Buffer
	if err := (&Snapshot{tables: map[Table][]entry{Records: {{"a", []byte("1")}, {"b", []byte("2")}}}}).Encode(&seed); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Decode(bytes.NewReader(data))
		if err != nil {
			return
		}
		var encoded bytes.Buffer
		must(t, s.Encode(&encoded))
		again, err := Decode(&encoded)
		must(t, err)
		if !reflect.DeepEqual(scanned(t, again, Records, ""), scanned(t, s, Records, "")) {
			t.Fatal("a copy of it has other records")
		}
	})
}

// FuzzDamagedFile writes over the start of a page, where its structure is.
func FuzzDamagedFile(f *testing.F) {
	for page := range uint8(12) {
		f.Add(page, uint8(8), []byte{1, 0, 2})
	}
	var whole []byte
	f.Fuzz(func(t *testing.T, page, offset uint8, damage []byte) {
		if whole == nil {
			var writes []Write
			for key := range byte(40) {
				writes = append(writes, Write{Records, string('A' + rune(key)), bytes.Repeat([]byte{key}, 300)})
			}
			var err error
			whole, err = os.ReadFile(filepath.Join(filled(t, writes...), databaseName))
			must(t, err)
		}
		dir, data := t.TempDir(), bytes.Clone(whole)
		copy(data[(int(page)*os.Getpagesize()+int(offset))%len(data):], damage)
		must(t, os.WriteFile(filepath.Join(dir, databaseName), data, 0o600))
		if _, err := Read(dir); err != nil {
			wantError(t, err, databaseName)
		}
	})
}
