package web

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/tend/tend/engine/resource"
)

// Validate blames the argument url, and the one that holds the headers.
func (r Request) Validate(headersArgument string) error {
	var p resource.Problems
	target, err := parseURL(r.URL)
	isWeb := err == nil && (target.Scheme == "http" || target.Scheme == "https") && target.Hostname() != ""
	p.If(!isWeb, "url", `it must be an http or https URL, such as "https://example.com/hosts.json"`)
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		isName := httpguts.ValidHeaderFieldName(name)
		p.If(!isName, headersArgument, "the name of a header is made of letters, digits and dashes, with no colon or space")
		p.If(isName && !isOneLine(r.Headers[name]), headersArgument,
			"the value of %s holds a line end or another control character; trimspace removes a final one", name)
	}
	return p.Err()
}

func isOneLine(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) })
}
