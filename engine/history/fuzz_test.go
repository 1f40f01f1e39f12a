package history

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"testing"
	"unicode/utf8"
)

// FuzzDamagedFile puts anything in front of an entry, as a crash or a bad disk may.
func FuzzDamagedFile(f *testing.F) {
	f.Add([]byte(`{"id":"1","event":"changed","address":"a.b","source":"a.b"}`+"\n"+`{"id":"2","addr`), `file.a["<é>"]`)
	f.Add([]byte("\x00\x00\n\n"), "module.m[0].file.a")
	f.Fuzz(func(t *testing.T, damage []byte, address string) {
		if !utf8.ValidString(address) {
			return // as no string of the language is
		}
		dir, want := Dir(t.TempDir()), Entry{ID: "new", Event: "changed", Address: address, Source: "a.b"}
		line, _ := json.Marshal(want)
		err := errors.Join(os.Mkdir(string(dir.entries()), 0o700), os.WriteFile(dir.entries().path(segment{}), damage, 0o600),
			dir.entries().append(append(line, '\n'), 1<<30))
		if err != nil {
			t.Fatal(err)
		}
		for _, filter := range []Filter{{}, {Address: address}, {ID: want.ID}} {
			if got, err := dir.Read(filter); err != nil || len(got) == 0 || !reflect.DeepEqual(got[len(got)-1], want) {
				t.Fatalf("%+v finds %+v: %v", filter, got, err)
			}
		}
		if chain, err := dir.Causes(want); err != nil || chain[0].ID != want.ID {
			t.Fatalf("its causes are %+v: %v", chain, err)
		}
	})
}
