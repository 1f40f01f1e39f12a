package web

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tend/tend/engine/resource"
)

// Validate blames the argument url, and the one that holds the headers.
func (r Request) Validate(headersArgument string) error {
	var problems []error
	check := func(wrong bool, argument, problem string) {
		if wrong {
			problems = append(problems, &resource.ArgumentError{Argument: argument, Problem: problem})
		}
	}
	target, err := parseURL(r.URL)
	isWeb := err == nil && (target.Scheme == "http" || target.Scheme == "https") && target.Hostname() != ""
	check(!isWeb, "url", `it must be an http or https URL, such as "https://example.com/hosts.json"`)
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		check(!isToken(name), headersArgument, "the name of a header is made of letters, digits and dashes, with no colon or space")
		check(isToken(name) && !isOneLine(r.Headers[name]), headersArgument,
			fmt.Sprintf("the value of %s holds a line end or another control character; trimspace removes a final one", name))
	}
	return errors.Join(problems...)
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

func isOneLine(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) })
}

// SettledModified returns Last-Modified only if that second was over when the
// server answered. Otherwise another change within it would never be seen.
func SettledModified(header http.Header) string {
	modified, modifiedErr := http.ParseTime(header.Get("Last-Modified"))
	answered, dateErr := http.ParseTime(header.Get("Date"))
	if modifiedErr != nil || dateErr != nil || answered.Sub(modified) < time.Second {
		return ""
	}
	return header.Get("Last-Modified")
}
