// Package http has the data source that reads a URL.
package http

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tend/tend/engine"
)

const largestMaxSize = 64 << 20

//go:embed data_http.md
var doc string

// Kinds returns data "http".
func Kinds() []*engine.Kind {
	return []*engine.Kind{{
		Name: "http", Doc: doc, Outputs: outputs{}, Data: true, Slow: true, Poll: time.Minute,
		New: func() engine.Resource { return &source{} },
	}}
}

type source struct {
	URL     string            `tend:"url,required" doc:"What to GET, by http or https. A user and password in it are sent as basic authentication."`
	Headers map[string]string `tend:"request_headers" doc:"Headers to send. They do not follow a redirect to another host, port or scheme."`
	Poll    *time.Duration    `tend:"poll" doc:"The pause between two reads in an agent, where 0s means never again. The default is the lifecycle's poll, or 1m."`
	Timeout time.Duration     `tend:"timeout" default:"30s" doc:"How long one read may take, with its redirects and its body. 0s means for ever."`
	MaxSize int64             `tend:"max_size" default:"1048576" doc:"The largest body to accept, in bytes after decompression, up to 64 MiB."`
	CAFile  string            `tend:"ca_file,path" doc:"A PEM file of the certificate authorities to trust, in place of the host's."`
}

type outputs struct {
	Body         string `tend:"body" doc:"The body of the response."`
	ResponseBody string `tend:"response_body" doc:"The same, under Terraform's name."`
	StatusCode   int    `tend:"status_code" doc:"The status of the response that brought the body, from 200 to 299."`
	ETag         string `tend:"etag" doc:"Its ETag header, or an empty string."`
}

func (s *source) Validate() error {
	var problems []error
	check := func(wrong bool, argument, problem string) {
		if wrong {
			problems = append(problems, &engine.ArgumentError{Argument: argument, Problem: problem})
		}
	}
	// Neither the URL nor a header is quoted, since they may hold credentials.
	target, err := url.Parse(s.URL)
	isWeb := err == nil && (target.Scheme == "http" || target.Scheme == "https") && target.Hostname() != ""
	check(!isWeb, "url", `it must be an http or https URL, such as "https://example.com/hosts.json"`)
	check(s.MaxSize < 1 || s.MaxSize > largestMaxSize, "max_size", fmt.Sprintf("it must be from 1 to %d bytes, which is 64 MiB", largestMaxSize))
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		check(!isToken(name), "request_headers", "the name of a header is made of letters, digits and dashes, with no colon or space")
		check(isToken(name) && !isOneLine(s.Headers[name]), "request_headers",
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

func (s *source) Claims() engine.Claims {
	return engine.Claims{Needs: []engine.Claim{engine.PathClaim(s.CAFile)}}
}

func (s *source) Watch(w *engine.Watch) {
	w.Keep(&document{})
	if s.Poll != nil {
		w.Every(*s.Poll)
	}
	if s.CAFile != "" {
		w.Target(s.CAFile)
	}
}

func (s *source) CheckApply(ctx context.Context, run *engine.Run) error {
	last, watched := run.Kept().(*document)
	if !watched {
		last = &document{}
	}
	latest, err := s.fetch(ctx, *last)
	if err != nil {
		return err
	}
	*last = latest
	run.Output(outputs{Body: latest.body, ResponseBody: latest.body, StatusCode: latest.status, ETag: latest.etag})
	return nil
}
