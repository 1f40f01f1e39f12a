package terminal

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tend/tend/engine/spec"
)

func TestDiagnostics(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	var out strings.Builder
	Diagnostics(&out, spec.Diagnostics{
		{
			Summary: "Bad mode", Detail: "Quote it:\n\"0644\"", Address: `file.a["x"]`,
			Place: spec.Place{File: filepath.Join(dir, "web/main.hcl"), Line: 12, Column: 9}, Excerpt: "\tmode = 644\r", Width: 3,
		},
		{Summary: "Dependency cycle", Place: spec.Place{File: "/elsewhere/main.hcl", Line: 1}},
	}, nil)
	same(t, out.String(), `
Error: Bad mode
  at web/main.hcl:12:9, in file.a["x"]
  12 |     mode = 644
     |            ^^^
  Quote it:
  "0644"

Error: Dependency cycle
  at /elsewhere/main.hcl:1
`)
}

func TestCaretsStandUnderTheFault(t *testing.T) {
	repeat := strings.Repeat
	for _, c := range []struct {
		line          string
		column, width int
		shown, carets string
	}{
		{"世界 = 値", 6, 1, "世界 = 値", "       ^^"},
		{"e\u0301 = x", 5, 1, "e\u0301 = x", "    ^"},
		{"\x1b x", 3, 0, `\x1b x`, "     ^"},
		{"a =", 9, 5, "a =", "   ^"},
		{repeat("a", 500) + "XY" + repeat("b", 500), 501, 2, "..." + repeat("a", 40) + "XY" + repeat("b", 78) + "...", repeat(" ", 43) + "^^"},
		{repeat("a", 500), 1, 500, repeat("a", 120) + "...", repeat("^", 120)},
	} {
		var w buffer
		w.excerpt(&spec.Diagnostic{Place: spec.Place{Line: 1, Column: c.column}, Excerpt: c.line, Width: c.width})
		same(t, string(w.buf), "  1 | "+c.shown+"\n    | "+c.carets+"\n")
	}
}
