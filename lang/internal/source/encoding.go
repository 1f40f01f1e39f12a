package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
)

// BOM is the byte order mark that Windows tools put at the start of a file.
const BOM = "\uFEFF"

const (
	bomUTF16LE = "\xff\xfe"
	bomUTF16BE = "\xfe\xff"
	bomUTF32LE = "\xff\xfe\x00\x00"
	bomUTF32BE = "\x00\x00\xfe\xff"
)

// Clean returns a program or var file as UTF-8 with no BOM, with LF line ends
// and a final newline. It returns raw itself if that is already so, and never
// writes to it. With an error, the text is good only for showing an excerpt.
func Clean(name string, raw []byte) ([]byte, hcl.Diagnostics) {
	text := raw
	if order := utf16Order(raw); order != nil {
		var whole bool
		text, whole = decodeUTF16(raw, order)
		if !whole {
			text = cleanLines(text)
			return text, encodingProblem(name, text, len(text)-1, errors.New("is UTF-16, and damaged or cut short"))
		}
	}
	if offset, err := CheckUTF8(text); err != nil {
		before := unixLines(trimBOM(text[:offset]))
		shown := cleanLines(bytes.ToValidUTF8(text, []byte("?")))
		return shown, encodingProblem(name, shown, len(before), err)
	}
	return cleanLines(text), nil
}

// CheckUTF8 says what text is if it is not UTF-8, and at which offset that
// shows. The error reads on from a subject: "is UTF-16, not UTF-8".
func CheckUTF8(text []byte) (offset int, err error) {
	switch {
	case hasPrefix(text, bomUTF32LE), hasPrefix(text, bomUTF32BE):
		return 0, errors.New("is UTF-32, not UTF-8")
	case utf16Order(text) != nil:
		return 0, errors.New("is UTF-16, not UTF-8")
	case looksLikeUTF16(text):
		return 0, errors.New("looks like UTF-16 without a byte order mark, not UTF-8")
	case utf8.Valid(text):
		return 0, nil
	}
	for {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size == 1 {
			return offset, fmt.Errorf("is not valid UTF-8: the byte 0x%02X suggests Latin-1 (Windows-1252) or binary data", text[offset])
		}
		offset += size
	}
}

func encodingProblem(name string, text []byte, offset int, cause error) hcl.Diagnostics {
	detail := fmt.Sprintf("This text %s. Save it as UTF-8.", cause)
	return locate(name, text, problem{offset, offset + 1, "Invalid character encoding", detail})
}

func utf16Order(text []byte) binary.ByteOrder {
	switch {
	case hasPrefix(text, bomUTF16LE) && !hasPrefix(text, bomUTF32LE):
		return binary.LittleEndian
	case hasPrefix(text, bomUTF16BE):
		return binary.BigEndian
	}
	return nil
}

// looksLikeUTF16 spots ASCII in UTF-16, which is valid UTF-8 too: every other
// byte is zero.
func looksLikeUTF16(text []byte) bool {
	sample := text[:min(len(text), 64)&^1]
	var zeros [2]int
	for i, c := range sample {
		if c == 0 {
			zeros[i%2]++
		}
	}
	most, least := max(zeros[0], zeros[1]), min(zeros[0], zeros[1])
	return least == 0 && most >= 2 && most > len(sample)/4
}

// decodeUTF16 decodes up to the first damaged character.
func decodeUTF16(raw []byte, order binary.ByteOrder) (text []byte, whole bool) {
	text = make([]byte, 0, len(raw)/2+1)
	for ; len(raw) >= 2; raw = raw[2:] {
		r := rune(order.Uint16(raw))
		if utf16.IsSurrogate(r) {
			if len(raw) < 4 {
				return text, false
			}
			raw = raw[2:]
			r = utf16.DecodeRune(r, rune(order.Uint16(raw)))
			if r == utf8.RuneError {
				return text, false
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, len(raw) == 0
}

func cleanLines(text []byte) []byte {
	text = unixLines(trimBOM(text))
	if !bytes.HasSuffix(text, newline) {
		return append(text[:len(text):len(text)], '\n')
	}
	return text
}

func unixLines(text []byte) []byte {
	for _, end := range []string{"\r\n", "\r"} {
		if bytes.Contains(text, []byte(end)) {
			text = bytes.ReplaceAll(text, []byte(end), newline)
		}
	}
	return text
}

// trimBOM removes several, since each tool that saves a file may add its own.
func trimBOM(text []byte) []byte {
	for hasPrefix(text, BOM) {
		text = text[len(BOM):]
	}
	return text
}

var newline = []byte{'\n'}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}
