package source

import (
	"encoding/binary"
	"testing"
	"unicode/utf16"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		raw = order.AppendUint16(raw, unit)
	}
	return string(raw)
}

func TestCleanGivesTheCleanFile(t *testing.T) {
	const clean, windows = "a = <<E\né😀\nE\n", BOM + "a = <<E\r\né😀\r\nE\r\n"
	for _, raw := range []string{
		BOM + clean, windows, "a = <<E\ré😀\rE\r", "a = <<E\né😀\nE",
		inUTF16(binary.LittleEndian, windows), inUTF16(binary.BigEndian, windows),
	} {
		if got, diags := Clean("a", []byte(raw)); string(got) != clean || diags != nil {
			t.Errorf("%q: got %q, %v", raw, got, diags)
		}
	}
}

func TestCleanNeitherCopiesNorOverwrites(t *testing.T) {
	raw := []byte("a = 1\n")
	if got, _ := Clean("a", raw); &got[0] != &raw[0] {
		t.Error("a clean file was copied")
	}
	if got, _ := Clean("a", raw[:3]); string(got) != "a =\n" || string(raw) != "a = 1\n" {
		t.Errorf("got %q, and left %q", got, raw)
	}
}

func TestCleanNamesTheEncoding(t *testing.T) {
	for _, c := range []struct {
		raw   string
		line  int
		cause string
	}{
		{BOM + "a = 1\r\nb = \"caf\xe9\"\r\n", 2, "a:2,9-10: Invalid character encoding; This text is not valid UTF-8: the byte 0xE9 suggests Latin-1"},
		{inUTF16(binary.LittleEndian, "a = 1\n"), 1, "UTF-16 without a byte order mark"},
		{inUTF16(binary.BigEndian, "a = 1\n"), 1, "UTF-16 without a byte order mark"},
		{inUTF16(binary.LittleEndian, BOM+"a\nb") + "c", 2, "cut short"},
		{inUTF16(binary.LittleEndian, BOM+"a") + "\x00\xd8b\x00", 1, "damaged"},
		{"\xff\xfe\x00\x00a\x00\x00\x00\n\x00\x00\x00", 1, "UTF-32"},
	} {
		_, diags := Clean("a", []byte(c.raw))
		wantOneError(t, diags, c.line, c.cause)
	}
}
