package secret

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"strconv"
	"strings"
)

// escapers write a text as shells quote it, and as the encoders of JSON do that differ from Go's.
var escapers = []*strings.Replacer{
	strings.NewReplacer(`'`, `'\''`),
	strings.NewReplacer(`'`, `'"'"'`),
	strings.NewReplacer(`'`, `''`),
	backslashed("\"$`\\"),
	backslashed(" !\"$&'()*,;<>?[\\]^`{|}"),
	backslashed(`"\/`),
}

func backslashed(characters string) *strings.Replacer {
	var pairs []string
	for _, c := range characters {
		pairs = append(pairs, string(c), `\`+string(c))
	}
	return strings.NewReplacer(pairs...)
}

// longestEscaped bounds the memory for the forms of one secret. Of a longer one, the
// pieces and lines that escaping leaves alone are still found.
const longestEscaped = 64 << 10

// forms returns the ways in which programs write a text. They may repeat.
func forms(text string) []string {
	trimmed := strings.TrimSpace(text)
	all := []string{text, trimmed}
	if len(trimmed) < shortest || len(text) > longestEscaped {
		return all
	}
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON, _ := json.Marshal(trimmed) // any string can be
	inQuery := url.QueryEscape(trimmed)
	inURL := strings.ReplaceAll(inQuery, "+", "%20")
	all = append(all,
		unquoted(strconv.Quote(trimmed)), unquoted(strconv.QuoteToASCII(trimmed)), unquoted(string(asJSON)), html.EscapeString(trimmed),
		inQuery, inURL, strings.ReplaceAll(inURL, "%2F", "/"), url.PathEscape(trimmed), url.User(trimmed).String(),
	)
	for _, escaper := range escapers {
		all = append(all, escaper.Replace(trimmed))
	}
	if len(trimmed) <= longest/2 {
		digits := hex.EncodeToString([]byte(trimmed))
		all = append(all, digits, strings.ToUpper(digits))
	}
	return all
}

// findInBase64 searches what each stretch of base64 decodes to. The secret need not be all
// that was encoded, as in an Authorization header, so no one form of it could be added.
func findInBase64(text string, find func(string) []span) (found []span) {
	var digits []byte
	var positions []int
	for at := 0; at < len(text); at++ {
		digits, positions, at = readBase64(text, at, digits[:0], positions[:0])
		for skip := 0; skip < 4 && (len(digits)-skip)*3/4 >= shortest; skip++ {
			// What precedes a stray last digit is decoded all the same.
			decoded, _ := base64.RawStdEncoding.AppendDecode(nil, digits[skip:])
			for _, s := range find(string(decoded)) {
				first, last := skip+s.start*4/3, skip+(s.end*4-1)/3
				found = append(found, span{positions[first], positions[last] + 1})
			}
		}
	}
	return found
}

// readBase64 appends the digits that begin at a position, in the standard alphabet, and
// where each stands. It reads on over the end of a line that was wrapped.
func readBase64(text string, at int, digits []byte, positions []int) (_ []byte, _ []int, end int) {
	const narrowestWrap = 60
	for inLine := 0; at < len(text); at++ {
		c := text[at]
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '+', c == '/':
		case c == '-':
			c = '+'
		case c == '_':
			c = '/'
		case c == '\r' && inLine >= narrowestWrap:
			continue
		case c == '\n' && inLine >= narrowestWrap:
			inLine = 0
			continue
		default:
			return digits, positions, at
		}
		digits, positions = append(digits, c), append(positions, at)
		inLine++
	}
	return digits, positions, at
}
