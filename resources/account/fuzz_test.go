package account

import (
	"slices"
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/lines"
)

// fuzzedKey is the shortest that is whole: its type, and one more string.
const fuzzedKey = "k AAAAAWsAAAABeA=="

func FuzzKeyLine(f *testing.F) {
	f.Add(fuzzedKey+" a comment", "no-pty")
	f.Add(`from="a b",command="echo \"x\"" `+fuzzedKey, "")
	f.Fuzz(func(t *testing.T, text, option string) {
		a := authorizedKey{User: "u", Key: text}
		if option != "" {
			a.Options = []string{option}
		}
		if a.Validate() != nil {
			return
		}
		line := a.key().String()
		if found := a.key().linesIn(line + "\n"); !slices.Equal(found, []string{line}) {
			t.Fatalf("the line %q is found as %q, and so would be written for ever", line, found)
		}
	})
}

func FuzzKeyFile(f *testing.F) {
	f.Add("# " + fuzzedKey + "\r\nno-pty " + fuzzedKey + " old\r\nother\r\n" + fuzzedKey)
	f.Add("\uFEFF" + fuzzedKey + "\nunended")
	f.Fuzz(func(t *testing.T, text string) {
		key, _ := parseKey(fuzzedKey + " new")
		l := (&authorizedKey{Key: key.String(), State: present}).linesOf("/keys")
		parsed, err := lines.Parse(text)
		if err != nil {
			return
		}
		found, _ := parsed.Find(l.Rule)
		parsed.Enforce(l.Rule, found)
		if !slices.Equal(key.linesIn(strings.TrimPrefix(parsed.String(), "\uFEFF")), l.Want) {
			t.Fatalf("%q does not have the key once", parsed)
		}
	})
}

func FuzzAccountTable(f *testing.F) {
	f.Add("root:x:0:\nshort:x\nroot:x:1:again\nstaff:x:50:a,b")
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Split(text, "\n")
		for name, fields := range parseTable(text, 4) {
			first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, name+":") && strings.Count(line, ":") >= 3 })
			if first < 0 || strings.Join(fields, ":") != lines[first] {
				t.Fatalf("%q is not the first whole line of %q", fields, name)
			}
		}
	})
}
