package fsedit_test

import (
	"strings"
	"testing"

	"github.com/tend/tend/resources/internal/fsedit"
	"github.com/tend/tend/resources/internal/hosttest"
)

func TestOneByteOfDifferenceIsFound(t *testing.T) {
	for _, size := range []int{1, 4096, fsedit.SmallContent, fsedit.SmallContent + 1, 3 * fsedit.ChunkSize} {
		want := strings.Repeat("\xe9", size)
		for _, have := range []string{want[1:] + "x", want[1:], want + "\xe9"} {
			h := newHost(t)
			h.Write("source", want, 0o644)
			h.Write("f", have, 0o644)
			h.Apply(h.Declare("file", hosttest.Arguments{"path": "f", "source": "source"}))
			h.Expect(hosttest.Snapshot{"source": "0644 " + want, "f": "0644 " + want})
		}
	}
}
