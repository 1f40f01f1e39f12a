package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	maxRedirects   = 10
	maxHeaderBytes = 1 << 20
	userAgent      = "tend"
)

// document is a good response.
type document struct {
	body   string
	status int
	// etag and modified let the server at url answer that nothing has changed.
	url, etag, modified string
}

// fetch returns the document, which is last if the server says that still holds.
// No error names the URL, which may hold credentials.
func (s *source) fetch(ctx context.Context, last document) (document, error) {
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("timed out after %s", s.Timeout))
		defer cancel()
	}
	response, err := s.get(ctx, last)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return document{}, cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	switch status := response.StatusCode; {
	case status == http.StatusNotModified && last.isAt(response.Request):
		return last, nil
	case status/100 != 2:
		return document{}, errors.New(strings.TrimSpace(fmt.Sprintf("the server answered %d %s", status, http.StatusText(status))))
	}
	return s.read(response)
}

func (s *source) get(ctx context.Context, last document) (*http.Response, error) {
	transport, err := s.transport()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL, nil)
	if err != nil {
		return nil, err
	}
	setHeaders(request, s.Headers, last)
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		return s.redirect(next, via, last)
	}}
	return client.Do(request)
}

// transport keeps no connection, so that an idle source costs no descriptor or goroutine.
func (s *source) transport() (*http.Transport, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes}
	if s.CAFile == "" {
		return transport, nil
	}
	pem, err := os.ReadFile(s.CAFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file: %s holds no certificate in PEM form", s.CAFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: authorities}
	return transport, nil
}

func (s *source) redirect(next *http.Request, via []*http.Request, last document) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("the server redirected more than %d times", maxRedirects)
	}
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("the server redirected from https to plain http, which is refused")
	}
	elsewhere := func(r *http.Request) bool { return r.URL.Scheme != next.URL.Scheme || r.URL.Host != next.URL.Host }
	if slices.ContainsFunc(via, elsewhere) {
		setHeaders(next, nil, last)
	} else {
		setHeaders(next, s.Headers, last)
	}
	return nil
}

// setHeaders starts afresh, which also drops the Referer of a redirect.
func setHeaders(request *http.Request, headers map[string]string, last document) {
	request.Header = http.Header{"User-Agent": {userAgent}}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	if last.isAt(request) && last.etag != "" {
		request.Header.Set("If-None-Match", last.etag)
	}
	if last.isAt(request) && last.modified != "" {
		request.Header.Set("If-Modified-Since", last.modified)
	}
}

func (d document) isAt(request *http.Request) bool { return d.url == request.URL.String() }

func (s *source) read(response *http.Response) (document, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, s.MaxSize+1))
	switch {
	case err != nil:
		return document{}, fmt.Errorf("reading the body: %w", err)
	case int64(len(body)) > s.MaxSize:
		return document{}, fmt.Errorf("the body is larger than max_size, which is %d bytes", s.MaxSize)
	case !utf8.Valid(body):
		return document{}, errors.New("the body is not UTF-8 text: it may be binary, UTF-16 or Latin-1")
	}
	return document{
		body: string(body), status: response.StatusCode,
		url: response.Request.URL.String(), etag: response.Header.Get("ETag"), modified: settledModified(response.Header),
	}, nil
}

// settledModified returns Last-Modified only if that second was over when the
// server answered. Otherwise another change within it would never be seen.
func settledModified(header http.Header) string {
	modified, modifiedErr := http.ParseTime(header.Get("Last-Modified"))
	answered, dateErr := http.ParseTime(header.Get("Date"))
	if modifiedErr != nil || dateErr != nil || answered.Sub(modified) < time.Second {
		return ""
	}
	return header.Get("Last-Modified")
}
