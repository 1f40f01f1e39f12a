package file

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
)

// tarOf starts with a good file, which must not be unpacked either if the rest is bad.
func (h *host) tarOf(headers ...tar.Header) string {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, header := range append([]tar.Header{{Name: "good", Size: 1}}, headers...) {
		header.Mode = 0o644
		h.must(w.WriteHeader(&header))
		_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		h.must(err)
	}
	h.must(w.Close())
	return packed.String()
}

func TestBadArchiveWritesNothing(t *testing.T) {
	h := newHost(t)
	var zipped, gzipped bytes.Buffer
	z, g := zip.NewWriter(&zipped), gzip.NewWriter(&gzipped)
	_, err := z.Create("../outside/f")
	h.must(err)
	_, err = g.Write([]byte(h.tarOf()))
	h.must(errors.Join(err, z.Close(), g.Close()))
	gzipped.Bytes()[gzipped.Len()-6]++ // in the checksum
	link := tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../outside"}
	for _, test := range [][2]string{
		{"leads out", h.tarOf(tar.Header{Name: "a/../../outside/f"})},
		{"leads out", h.tarOf(tar.Header{Name: h.path("outside/f")})},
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
		h.write("source", test[1], 0o644)
		h.write("outside/kept", "kept", 0o644)
		if h.snapshot()["into"] == "" {
			h.must(errors.Join(os.Mkdir(h.path("into"), 0o755), os.Symlink("../outside", h.path("into/planted"))))
		}
		before := h.snapshot()
		h.expectEvent(h.try(h.declare("archive", arguments{"source": "source", "path": "into", "max_size": 1000})), event.Failed, test[0])
		h.expect(before)
	}
}

func TestArchiveReplacesALinkAndNotItsTarget(t *testing.T) {
	h := newHost(t)
	h.write("source", h.tarOf(), 0o644)
	h.write("into/target", "kept", 0o644)
	h.must(os.Symlink("target", h.path("into/good")))
	before := h.snapshot()
	h.apply(h.declare("archive", arguments{"source": "source", "path": "into"}))
	if found := h.snapshot(); found["into/good"] != "0644 x" || found["into/target"] != "0644 kept" {
		t.Errorf("%.40q", found)
	}
	h.revert()
	h.expect(before)
}

func TestArchiveGivesAwayOnlyWhatItMade(t *testing.T) {
	h := newHost(t)
	h.needRoot()
	h.write("source", h.tarOf(tar.Header{Name: "bin/tool", Uid: 7}, tar.Header{Name: "new/f"}), 0o644)
	h.write("into/bin/other", "", 0o644)
	h.apply(h.declare("archive", arguments{"source": "source", "path": "into", "owner": 4242}))
	for name, want := range map[string]int{"": 0, "bin": 0, "bin/other": 0, "bin/tool": 4242, "new": 4242, "new/f": 4242} {
		info, err := os.Lstat(h.path("into/" + name))
		h.must(err)
		if got := int(info.Sys().(*syscall.Stat_t).Uid); got != want {
			t.Errorf("%q belongs to %d, want %d", name, got, want)
		}
	}
}
