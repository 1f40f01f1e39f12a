package graph

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestWriteDOT(t *testing.T) {
	g := New([]string{`file.a["x"]`, "ends in \\", "two\nlines"})
	g.Link(0, 1)
	g.Link(0, 1)
	g.Link(1, 2)
	style := Style[string]{
		Name: func(name string) string { return name },
		Node: func(name string) string { return map[string]string{"two\nlines": "shape=box"}[name] },
		Edge: func(e Edge) string { return map[ID]string{1: "style=dashed"}[e.From] },
	}
	const want = `digraph {
  rankdir=LR;
  "file.a[\"x\"]";
  "ends in \\";
  "two\nlines" [shape=box];
  "file.a[\"x\"]" -> "ends in \\";
  "ends in \\" -> "two\nlines" [style=dashed];
}
`
	var got strings.Builder
	if err := g.WriteDOT(&got, style); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, &got)
	}

	reader, writer := io.Pipe()
	if err := errors.Join(reader.Close(), g.WriteDOT(writer, style)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("writing to a closed pipe gives %v", err)
	}
}
