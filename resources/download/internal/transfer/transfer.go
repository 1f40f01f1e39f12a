// Package transfer copies a URL's content into a file, and goes on from where a
// connection broke.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/web"
)

const (
	// maxTries bounds the connections of one run. Each must get further than the last.
	maxTries = 20
	patience = time.Minute
)

var errSilence = fmt.Errorf("the server sent nothing for %s", patience)

// File is where the bytes go. Writes append.
type File interface {
	io.Writer
	// Restart empties it, to be filled with a version of the content.
	Restart(version string) error
}

// Position is how much of the content a file holds.
type Position struct {
	Offset int64
	// Version is the strong ETag or the date of that content, if it has one.
	Version string
}

// Transfer is one download.
type Transfer struct {
	web.Request
	To File
	// Checked says that a checksum would expose a mix of two versions.
	Checked bool
	// Limit is the largest size to accept, unless it is zero.
	Limit  int64
	Report func(resource.Step)

	at       Position
	reported time.Time
}

// Interrupted is an error after which the file is worth keeping.
type Interrupted struct{ error }

func (i Interrupted) Unwrap() error { return i.error }

// Run returns nil once the file is whole.
func (t *Transfer) Run(ctx context.Context, from Position) error {
	t.at, t.Amend, t.reported = from, t.askForRest, time.Now()
	for tries := 1; ; tries++ {
		before := t.at.Offset
		err := t.try(ctx)
		if errors.Is(err, errBadRange) && before > 0 {
			t.at = Position{}
			continue
		}
		if !errors.As(err, new(Interrupted)) || t.at.Offset <= before || !t.canResume() || tries >= maxTries || ctx.Err() != nil {
			return err
		}
	}
}

func (t *Transfer) canResume() bool { return t.at.Offset > 0 && (t.Checked || t.at.Version != "") }

func (t *Transfer) askForRest(request *http.Request) {
	request.Header.Set("Accept-Encoding", "identity") // or a .gz might arrive unpacked
	if !t.canResume() {
		return
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-", t.at.Offset))
	if t.at.Version != "" {
		request.Header.Set("If-Range", t.at.Version)
	}
}

func (t *Transfer) try(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errSilence) })
	defer watchdog.Stop()
	response, err := t.Get(ctx)
	if err != nil {
		return Interrupted{err}
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	total, err := t.accept(response)
	for buffer := make([]byte, 128<<10); err == nil; watchdog.Reset(patience) {
		n, readErr := response.Body.Read(buffer)
		if err = t.store(buffer[:n], total); err != nil || readErr == nil {
			continue
		}
		if readErr == io.EOF && t.at.Offset >= total {
			return nil
		}
		err = Interrupted{fmt.Errorf("the transfer broke off after %d bytes: %w", t.at.Offset, cmp.Or(context.Cause(ctx), readErr))}
	}
	return err
}

var errBadRange = errors.New("the server did not send the part that was asked for")

// accept readies the file for a response, and returns the whole size, or -1.
func (t *Transfer) accept(response *http.Response) (total int64, err error) {
	switch status := response.StatusCode; {
	case status == http.StatusOK, status == http.StatusNonAuthoritativeInfo:
		t.at, total = Position{Version: versionOf(response.Header)}, response.ContentLength
		err = t.To.Restart(t.at.Version)
	case status == http.StatusPartialContent, status == http.StatusRequestedRangeNotSatisfiable:
		var first, last int64
		_, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
		if version := versionOf(response.Header); err != nil || !t.canResume() || first != t.at.Offset ||
			version != "" && t.at.Version != "" && version != t.at.Version {
			return 0, errBadRange
		}
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return 0, Interrupted{web.Refusal(status)}
	default:
		return 0, web.Refusal(status)
	}
	return total, cmp.Or(err, t.admit(total))
}

func versionOf(header http.Header) string {
	if etag := header.Get("ETag"); strings.HasPrefix(etag, `"`) {
		return etag
	}
	return web.SettledModified(header)
}

func (t *Transfer) admit(size int64) error {
	if t.Limit > 0 && size > t.Limit {
		return fmt.Errorf("the content is larger than max_size, which is %d bytes", t.Limit)
	}
	return nil
}

func (t *Transfer) store(data []byte, total int64) error {
	if err := t.admit(t.at.Offset + int64(len(data))); err != nil {
		return err
	}
	n, err := t.To.Write(data)
	t.at.Offset += int64(n)
	if time.Since(t.reported) >= time.Second {
		t.reported = time.Now()
		t.Report(progress(t.at.Offset, total))
	}
	return err
}

func progress(done, total int64) resource.Step {
	const mebibyte = 1 << 20
	step := resource.Step{Status: "downloading", Detail: fmt.Sprintf("%.1f MiB", float64(done)/mebibyte)}
	if total > 0 {
		step.Percent = int(100 * float64(done) / float64(total))
		step.Detail += fmt.Sprintf(" of %.1f", float64(total)/mebibyte)
	}
	return step
}
