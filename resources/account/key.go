package account

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

const blanks = " \t"

// publicKey is a line of an authorized_keys file: options, type, data and comment.
type publicKey struct {
	options, kind, data, comment string

	decoded keyData
}

// parseKey reports whether the line has a key.
func parseKey(line string) (key publicKey, ok bool) {
	line, _, _ = strings.Cut(line, "\x00") // sshd reads no further
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "#") {
		return key, false
	}
	for range 2 { // the first word is either the type or the options
		var rest string
		key.kind, rest = cutWord(line)
		key.data, key.comment = cutWord(rest)
		key.decoded = decodeKey(key.kind, key.data)
		if key.decoded != nil {
			return key, true
		}
		key.options, line = key.kind, rest
	}
	return publicKey{}, false
}

func cutWord(text string) (word, rest string) {
	word, rest = cutUnquoted(text, blanks)
	return word, strings.TrimLeft(rest, blanks)
}

// cutUnquoted cuts at the first separator outside of quotes. A quote that stays open takes all.
func cutUnquoted(text, separators string) (before, after string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], `\"`):
			i++
		case text[i] == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(separators, text[i]) >= 0:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

func (k publicKey) String() string {
	return strings.TrimSpace(k.options + " " + k.kind + " " + k.data + " " + k.comment)
}

// fingerprint is as ssh-keygen prints it.
func (k publicKey) fingerprint() string {
	sum := sha256.Sum256(k.decoded.bytes())
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

func (k publicKey) isOn(line string) bool {
	other, ok := parseKey(strings.TrimPrefix(line, "\uFEFF"))
	return ok && slices.EqualFunc(other.decoded, k.decoded, bytes.Equal)
}

// linesIn returns the lines of a file that have the key, without their endings.
func (k publicKey) linesIn(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if k.isOn(line) {
			lines = append(lines, strings.TrimLeft(strings.TrimRight(line, blanks+"\r\n"), blanks))
		}
	}
	return lines
}
