package file

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"net/url"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/internal/web"
)

//go:embed download.md
var downloadDoc string

type download struct {
	URL      string            `tend:"url,required,bulk" doc:"What to GET, by http or https. A user and password in it are sent as basic authentication."`
	Path     string            `tend:"path,required,path" doc:"The file to save it as."`
	Checksum string            `tend:"checksum" doc:"What the content must hash to: \"sha256:HEX\", \"sha512:HEX\" or \"sha1:HEX\", or just the digits."`
	Headers  map[string]string `tend:"headers,bulk" doc:"Headers to send. Only Accept, Accept-Language and User-Agent follow a redirect to another host, port or scheme."`
	CAFile   string            `tend:"ca_file,path,read" doc:"A PEM file of the certificate authorities to trust, in place of the host's."`
	MaxSize  *int64            `tend:"max_size" doc:"The most bytes to accept. By default there is no limit."`
	Mode     *mode             `tend:"mode" doc:"The permissions, as a quoted octal number such as \"0755\"."`
	Owner    string            `tend:"owner" doc:"The user who owns it, by name or numeric id."`
	Group    string            `tend:"group" doc:"Its group, by name or numeric id."`

	commits *committer
}

func (d *download) request() web.Request {
	return web.Request{URL: d.URL, Headers: d.Headers, CAFile: d.CAFile}
}

func (d *download) Validate() error {
	found := problems{d.request().Validate("headers")}
	found.check(d.Path != "/", "path", `"/" is a directory`)
	found.check(d.MaxSize == nil || *d.MaxSize > 0, "max_size", "it must be at least 1")
	_, err := parseChecksum(d.Checksum)
	found.blame("checksum", err)
	return found.join()
}

func (d *download) Claims() resource.Claims {
	c := claimEntry(d.Path, statePresent, fileKind)
	c.part(resource.PartContent, contentFrom(cmp.Or(d.Checksum, d.URL)))
	c.attributes(d.Mode, d.Owner, d.Group)
	c.need(resource.Path(d.CAFile))
	return c.Claims
}

func (d *download) Watch(w resource.Watch) { w.Entry(d.Path) }

func (d *download) CheckApply(ctx context.Context, run resource.Run) error {
	return converge(job{ctx, run, d.commits, d.Path}, false, d.describe)
}

// Revert also removes the part of a download that never came to an end.
func (d *download) Revert(ctx context.Context, run resource.Run) error {
	j := job{ctx, run, d.commits, d.Path}
	part, err := j.temporary(place{root: run.Neighbours().Path()}).inspect()
	if err == nil && part.exists() {
		err = run.Change(resource.Change{
			Diff:  []resource.Diff{{Field: "partial download", Before: statePresent, After: stateAbsent}},
			Apply: func() error { return part.at.remove(fileKind) },
		})
	}
	if err != nil {
		return err
	}
	return revert(j)
}

func (d *download) describe(p *plan) (err error) {
	want := goal{kind: fileKind, field: "url", owner: d.Owner, group: d.Group}
	if want.attributes, err = lookUpAttributes(d.Mode, d.Owner, d.Group); err != nil {
		return err
	}
	from := &remote{download: d}
	if from.checksum, err = parseChecksum(d.Checksum); err != nil {
		return err
	}
	now, current, err := from.isAt(p, p.root)
	if err != nil {
		return err
	}
	if p.run.Output(now); current {
		p.outputs = now
	} else {
		want.content = from
	}
	return p.addOwn(want)
}

// A remote is the content at a URL. Only [writer.download] can read it.
type remote struct {
	*download
	checksum checksum
}

// isAt asks no server. Without a checksum it goes by what was last downloaded.
func (r *remote) isAt(p *plan, have entry) (now fileOutputs, current bool, err error) {
	if have.kind != fileKind {
		return now, false, nil
	}
	hash := r.checksum.newHash()
	sum, err := p.copy(hash, have)
	if err != nil {
		return now, false, err
	}
	now = fileOutputs{SHA256: &sum.sha256, Size: &sum.size}
	if r.checksum.isSet() {
		return now, r.checksum.confirm(hash, sum) == nil, nil
	}
	last, err := p.recall(have.at)
	return now, last.SHA256 == sum.sha256 && last.From == r.origin() && !p.run.Cause().Refreshed, err
}

func (r *remote) origin() string { return fingerprint(r.URL) }

// summary leaves out the parts of a URL where credentials go.
func (r *remote) summary() string {
	shown, err := url.Parse(r.URL)
	if err != nil {
		return "a download"
	}
	return (&url.URL{Scheme: shown.Scheme, Host: shown.Host, Path: shown.Path}).String()
}

func (*remote) open() (io.ReadCloser, error) { return nil, errors.ErrUnsupported }

func (*remote) length() int64 { return 0 }

func (*remote) load(int64) (string, bool, error) { return "", false, errors.ErrUnsupported }
