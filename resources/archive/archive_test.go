package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/resources/file"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/hosttest"
	"github.com/tend/tend/resources/line"
)

// tarOf starts with a good file, which must not be unpacked either if the rest is bad.
func (h *host) tarOf(headers ...tar.Header) string {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, header := range append([]tar.Header{{Name: "good", Size: 1}}, headers...) {
		header.Mode = 0o644
		h.Must(w.WriteHeader(&header))
		_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		h.Must(err)
	}
	h.Must(w.Close())
	return packed.String()
}

func TestBadArchiveWritesNothing(t *testing.T) {
	h := newHost(t)
	var zipped, gzipped bytes.Buffer
	z, g := zip.NewWriter(&zipped), gzip.NewWriter(&gzipped)
	_, err := z.Create("../outside/f")
	h.Must(err)
	_, err = g.Write([]byte(h.tarOf()))
	h.Must(errors.Join(err, z.Close(), g.Close()))
	gzipped.Bytes()[gzipped.Len()-6]++ // in the checksum
	link := tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../outside"}
	for _, test := range [][2]string{
		{"leads out", h.tarOf(tar.Header{Name: "a/../../outside/f"})},
		{"leads out", h.tarOf(tar.Header{Name: h.Path("outside/f")})},
		{"leads out", zipped.String()},
		{`lies below "link"`, h.tarOf(link, tar.Header{Name: "link/f"})},
		{"both as a directory and", h.tarOf(tar.Header{Name: "link/f"}, link)},
		{"no earlier file", h.tarOf(tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../outside/kept"})},
		{"not a file, a directory, a link or a FIFO", h.tarOf(tar.Header{Name: "null", Typeflag: tar.TypeChar, Devmajor: 1, Devminor: 3})},
		{"not a file, a directory, a link or a FIFO", h.tarOf(tar.Header{Name: "disk", Typeflag: tar.TypeBlock})},
		{`lies below "pipe"`, h.tarOf(tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}, tar.Header{Name: "pipe/f"})},
		{"a link where the archive needs a directory", h.tarOf(tar.Header{Name: "planted/f"})},
		{"no file can have such a name", h.tarOf(tar.Header{Name: strings.Repeat("n", 256)})},
		{"more than max_size, which is 1000", h.tarOf(tar.Header{Name: "large", Size: 1000})},
		{"more than max_size", h.tarOf(tar.Header{Name: "a", Size: 600}, tar.Header{Name: "b", Typeflag: tar.TypeLink, Linkname: "a"})},
		{"cut short", h.tarOf(tar.Header{Name: "large", Size: 900})[:2000]},
		{"cut short", h.tarOf(tar.Header{Name: "next"})[:1024]},
		{"cut short", h.tarOf(tar.Header{Name: "next"})[:600]},
		{"no entries", strings.Repeat("\x00", 4096)},
		{"invalid checksum", gzipped.String()},
		{"not a zip file, nor a tar file", "<html>Not found</html>"},
		{"it is empty", ""},
	} {
		h.Write("source", test[1], 0o644)
		h.Write("outside/kept", "kept", 0o644)
		if h.Snapshot()["into"] == "" {
			h.Must(errors.Join(os.Mkdir(h.Path("into"), 0o755), os.Symlink("../outside", h.Path("into/planted"))))
		}
		before := h.Snapshot()
		h.ExpectEvent(h.Try(h.Declare("archive", hosttest.Arguments{"source": "source", "path": "into", "max_size": 1000})), event.Failed, test[0])
		h.Expect(before)
	}
}

func TestArchiveReplacesALinkAndNotItsTarget(t *testing.T) {
	h := newHost(t)
	h.Write("source", h.tarOf(), 0o644)
	h.Write("into/target", "kept", 0o644)
	h.Must(os.Symlink("target", h.Path("into/good")))
	before := h.Snapshot()
	h.Apply(h.Declare("archive", hosttest.Arguments{"source": "source", "path": "into"}))
	if found := h.Snapshot(); found["into/good"] != "0644 x" || found["into/target"] != "0644 kept" {
		t.Errorf("%.40q", found)
	}
	h.Revert()
	h.Expect(before)
}

func TestArchiveGivesAwayOnlyWhatItMade(t *testing.T) {
	h := newHost(t)
	h.NeedRoot()
	h.Write("source", h.tarOf(tar.Header{Name: "bin/tool", Uid: 7}, tar.Header{Name: "new/f"}), 0o644)
	h.Write("into/bin/other", "", 0o644)
	h.Apply(h.Declare("archive", hosttest.Arguments{"source": "source", "path": "into", "owner": 4242}))
	for name, want := range map[string]int{"": 0, "bin": 0, "bin/other": 0, "bin/tool": 4242, "new": 4242, "new/f": 4242} {
		info, err := os.Lstat(h.Path("into/" + name))
		h.Must(err)
		if got := int(info.Sys().(*syscall.Stat_t).Uid); got != want {
			t.Errorf("%q belongs to %d, want %d", name, got, want)
		}
	}
}

func TestArchiveConforms(t *testing.T) {
	conformance.Need(t, "tar gzip")
	conformance.Check(t, "archive", hosttest.InDirectory(t, Kinds(), `
		resource "archive" "it" {
		  source = "a.tgz"
		  path   = "host"
		}`,
		"mkdir -p tree/sub; printf a > tree/sub/a; printf new > tree/old; ln -s sub/a tree/link; ln tree/sub/a tree/hard; tar czf a.tgz -C tree .; printf original > host/old",
		"rm host/sub/a; printf NEW > host/old",
		map[string]string{"sub": "755 ", "sub/a": "644 a", "hard": "644 a", "old": "644 new", "link": "-> sub/a"}))
}

// A host adds this package's helpers.
type host struct{ *hosttest.Host }

func newHost(t testing.TB) *host { return &host{hosttest.New(t, Kinds(), file.Kinds(), line.Kinds())} }
