package file

import (
	"os"
	"strings"
	"testing"
)

func TestOneByteOfDifferenceIsFound(t *testing.T) {
	for _, size := range []int{1, 4096, smallContent, smallContent + 1, 3 * chunkSize} {
		want := strings.Repeat("\xe9", size)
		for _, have := range []string{want[1:] + "x", want[1:], want + "\xe9"} {
			h := newHost(t)
			h.write("source", want, 0o644)
			h.write("f", have, 0o644)
			h.apply(h.declare("file", arguments{"path": "f", "source": "source"}))
			h.expect(snapshot{"source": "0644 " + want, "f": "0644 " + want})
		}
	}
}

func TestLoadIsNotMisledBySize(t *testing.T) {
	h := newHost(t)
	want, err := os.ReadFile("/proc/self/cmdline")
	h.must(err)
	found, err := locate("/proc/self/cmdline", false)
	h.must(err)
	if got, whole, err := found.load(smallContent); got != string(want) || !whole || err != nil {
		t.Errorf("got %q, %t, %v; want %q", got, whole, err, want)
	}
	if _, whole, err := found.load(1); whole || err != nil {
		t.Errorf("past the limit, got %t, %v", whole, err)
	}
	if !found.isKernelFile() {
		t.Error("it is not known for the kernel's")
	}
}

func TestMountIDsTellMountPoints(t *testing.T) {
	ids := map[string]string{}
	for _, path := range []string{"/", "/proc", "/proc/version"} {
		ids[path], _ = place{root: path}.mountID()
	}
	if ids["/"] == ids["/proc"] || ids["/proc"] != ids["/proc/version"] {
		t.Errorf("got %q", ids)
	}
}
