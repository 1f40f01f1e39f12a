package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

var (
	// urlParts matches what comes before the user, the user and password, the host, the path and the query.
	urlParts = regexp.MustCompile(`^(?:((?:[a-zA-Z][a-zA-Z0-9+.-]*:)?//)([^/?#]*@)?([^/?#]*))?([^?#]*)([^#]*)`)
	// These match an escape, so as to pass over it, or a character that needs one.
	notInLogin = regexp.MustCompile(`%[0-9a-fA-F]{2}|[^\w:@]`)
	notInPath  = regexp.MustCompile(`%[0-9a-fA-F]{2}|[^\w.~!$&'()*+,;=:@/\[\]-]`)
	// notInQuery leaves all that a request can carry, since a signature may cover it.
	notInQuery = regexp.MustCompile(`[^!-~]`)
)

var errURL = errors.New("the URL is malformed")

// parseURL takes a URL or a reference as people and servers write them, with spaces,
// accents and stray percent signs. Escapes that it already has stay as they are.
func parseURL(text string) (*url.URL, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return nil, errURL
	}
	parts := urlParts.FindStringSubmatch(text)
	start, login, host, path, query := parts[1], parts[2], parts[3], parts[4], parts[5]
	parsed, err := url.Parse(start + escape(login, notInLogin) + host + escape(path, notInPath) + escape(query, notInQuery))
	if err != nil {
		return nil, errURL // without the text, which may hold credentials
	}
	return parsed, nil
}

func escape(text string, unfit *regexp.Regexp) string {
	return unfit.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) > 1 && match[0] == '%' {
			return match
		}
		var escaped strings.Builder
		for _, b := range []byte(match) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
		return escaped.String()
	})
}

// origin is the same for URLs that lead to one server by one protocol.
func origin(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + cmp.Or(u.Port(), port)
}
