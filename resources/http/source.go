// Package http has the data source that reads a URL.
package http

import (
	"context"
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/web"
)

const largestMaxSize = 64 << 20

//go:embed data_http.md
var doc string

// Kinds returns data "http".
func Kinds() []*resource.Kind {
	return []*resource.Kind{{
		Name: "http", Doc: doc, Outputs: outputs{}, Data: true, Slow: true, Poll: time.Minute,
		New: func() resource.Resource { return &source{} },
	}}
}

type source struct {
	URL     string            `tend:"url,required" doc:"What to GET, by http or https. A user and password in it are sent as basic authentication."`
	Headers map[string]string `tend:"request_headers" doc:"Headers to send. Only Accept, Accept-Language and User-Agent follow a redirect to another host, port or scheme."`
	Poll    *time.Duration    `tend:"poll" doc:"The pause between two reads in an agent, where 0s means never again. The default is the lifecycle's poll, or 1m."`
	Timeout time.Duration     `tend:"timeout" default:"30s" doc:"How long one read may take, with its redirects and its body. 0s means for ever."`
	MaxSize int64             `tend:"max_size" default:"1048576" doc:"The largest body to accept, in bytes after decompression, up to 64 MiB."`
	CAFile  string            `tend:"ca_file,path,read" doc:"A PEM file of the certificate authorities to trust, in place of the host's."`
}

type outputs struct {
	Body         string `tend:"body" doc:"The body of the response."`
	ResponseBody string `tend:"response_body" doc:"The same, under Terraform's name."`
	StatusCode   int    `tend:"status_code" doc:"The status of the response that brought the body, from 200 to 299."`
	ETag         string `tend:"etag" doc:"Its ETag header, or an empty string."`
}

func (s *source) Validate() error {
	p := resource.Problems{web.Request{URL: s.URL, Headers: s.Headers}.Validate("request_headers")}
	p.If(s.MaxSize < 1 || s.MaxSize > largestMaxSize, "max_size", "it must be from 1 to %d bytes, which is 64 MiB", largestMaxSize)
	return p.Err()
}

func (s *source) Claims() resource.Claims {
	return resource.Claims{Needs: []resource.Thing{resource.Path(s.CAFile)}}
}

func (s *source) Watch(w resource.Watch) {
	w.Keep(&document{})
	if s.Poll != nil {
		w.Every(*s.Poll)
	}
	if s.CAFile != "" {
		w.Target(s.CAFile)
	}
}

func (s *source) CheckApply(ctx context.Context, run resource.Run) error {
	last, _ := resource.Kept[document](run)
	latest, err := s.fetch(ctx, *last)
	if err != nil {
		return err
	}
	*last = latest
	run.Output(outputs{Body: latest.body, ResponseBody: latest.body, StatusCode: latest.status, ETag: latest.etag})
	return nil
}
