package source

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

// finest cuts wherever it may.
var finest = partSizes{chunkBytes: 1, pieceLines: 1}

func joined(most int, parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, most), func(drawn []string) string { return strings.Join(drawn, "") })
}

var fileItems = []string{
	"\n", "  ", "# } \"\n", "// {\n", "/* \n}\n */", "b {}\n", "b \"é\" c { d = 1 } # e\n", "b {\n  c {\n    d = \"}\"\n  }\n}\n",
	"x = 1\n", "y = [\n  1,\n]\n", "z = (1 +\n 2)\n", "b {\n  c = <<E\n}\n\nb {\nE\n}\n", "b {\n  c = \"${\n{}\n}\"\n}\n", "b {\n  c = \n}\n",
}

var templateBits = []string{
	"\n", "\n", "\n", "\r\n", "\n  ", "\n    ", "\n\t", " ", "some text", "é", "\u0301", BOM, "$", "%", "$${", "%%{", `"`, `\`, "~}", "E E",
	"${v}", "${~ v}", "${v ~}", "${\nv\n}", "${<<F\n a\n b\n c\nF\n}", "%{ if true }\n a\n b\n%{ endif }", "%{~ for i in [1, 2] ~}\n   ${i}\n%{~ endfor ~}",
}

func TestChunkedEqualsWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(joined(12, fileItems...).Draw(t, "file"))
		g := partSizes{chunkBytes: rapid.IntRange(1, 60).Draw(t, "chunk"), pieceLines: defaultPartSizes.pieceLines}
		want, wantDiags := hclsyntax.ParseConfig(text, "a", hcl.InitialPos)
		got, diags := parseNative("a", text, g)
		if diags.HasErrors() != wantDiags.HasErrors() {
			t.Fatalf("got %v, want %v", diags, wantDiags)
		}
		if diags.HasErrors() && lineOf(diags[0]) != lineOf(firstOfEachLine(wantDiags)[0]) {
			t.Fatalf("got %v, want %v", diags, wantDiags)
		}
		if !diags.HasErrors() && !reflect.DeepEqual(got, want) {
			t.Fatal("the files differ")
		}
	})
}

func TestPiecesEqualWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body := joined(30, templateBits...).Draw(t, "body")
		indent := strings.Repeat(" ", rapid.IntRange(0, 3).Draw(t, "indent"))
		body = indent + strings.ReplaceAll(body, "\n", "\n"+indent)
		compareTemplate(t, []byte(body))
		compareFile(t, []byte("a = <<E\n"+body+"\nE\nb = v\n"))
		compareFile(t, []byte("z = 1\na = [<<-E\n"+body+"\n  E\n, v]\nb = v\n"))
	})
}

type failer interface{ Fatalf(string, ...any) }

// sameVerdict reports whether both parses succeeded. Only a limit or a comment
// that reads as shell syntax may make ours fail alone.
func sameVerdict(t failer, got, want hcl.Diagnostics) bool {
	stricter := slices.ContainsFunc(got, func(d *hcl.Diagnostic) bool {
		return d.Detail == shellAdvice || strings.Contains(d.Detail, "at most")
	})
	if got.HasErrors() != want.HasErrors() && !stricter {
		t.Fatalf("got %v, want %v", got, want)
	}
	return !got.HasErrors()
}

func compareTemplate(t failer, text []byte) {
	want, wantDiags := hclsyntax.ParseTemplate(text, "a", hcl.InitialPos)
	if got, diags := parseTemplate("a", text, finest); sameVerdict(t, diags, wantDiags) {
		compareExpression(t, got, want)
	}
}

func compareFile(t failer, text []byte) {
	want, wantDiags := hclsyntax.ParseConfig(text, "a", hcl.InitialPos)
	if got, diags := parseNative("a", text, finest); sameVerdict(t, diags, wantDiags) {
		for name, attribute := range want.Body.(*hclsyntax.Body).Attributes {
			ours := got.Body.(*hclsyntax.Body).Attributes[name]
			if ours.SrcRange != attribute.SrcRange {
				t.Fatalf("%s is at %v, want %v", name, ours.SrcRange, attribute.SrcRange)
			}
			compareExpression(t, ours.Expr, attribute.Expr)
		}
	}
}

func compareExpression(t failer, got, want hcl.Expression) {
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{"v": cty.StringVal("V")}}
	gotValue, _ := got.Value(ctx)
	if wantValue, diags := want.Value(ctx); !diags.HasErrors() && !gotValue.RawEquals(wantValue) {
		t.Fatalf("got %#v, want %#v", gotValue, wantValue)
	}
	if !reflect.DeepEqual(got.Variables(), want.Variables()) {
		t.Fatalf("got references %v, want %v", got.Variables(), want.Variables())
	}
}

// openAtEnd counts the brackets and sequences that the real lexer leaves open.
func openAtEnd(tokens hclsyntax.Tokens) (open int) {
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace, hclsyntax.TokenTemplateInterp,
			hclsyntax.TokenTemplateControl, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			open++
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenCBrace, hclsyntax.TokenTemplateSeqEnd,
			hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			open--
		}
	}
	return open
}

// FuzzScanner holds the scanner to the real lexer: wherever that sees code,
// the scanner must too, or nesting could hide from it.
func FuzzScanner(f *testing.F) {
	for _, seed := range slices.Concat(fileItems, templateBits) {
		f.Add(seed)
		f.Add("a = <<E\n" + seed + "\nE\nb = \"" + seed + "\"")
	}
	f.Fuzz(func(t *testing.T, prefix string) {
		if !utf8.ValidString(prefix) {
			return
		}
		text := []byte(prefix + strings.Repeat("(", 2*MaxNesting))
		config, _ := hclsyntax.LexConfig(text, "a", hcl.InitialPos)
		template, _ := hclsyntax.LexTemplate(text, "a", hcl.InitialPos)
		for root, tokens := range map[frameKind]hclsyntax.Tokens{inFile: config, inTemplate: template} {
			if openAtEnd(tokens) >= 2*MaxNesting && scan(text, root, defaultPartSizes).problems == nil {
				t.Fatalf("root %d: the scanner missed the nesting", root)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(strings.Join(fileItems, "")))
	f.Add([]byte(strings.Join(templateBits, "")))
	f.Add([]byte("a = <<-E\n" + strings.Join(templateBits, "") + "\nE\n"))
	f.Add([]byte(`{"a": ["${b}", {"\u0063": 1e3}]}`))
	f.Add([]byte("\xff\xfea\x00=\x001\x00"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, diags := Clean("a", raw)
		if !diags.HasErrors() {
			compareFile(t, text)
			compareTemplate(t, text)
		}
		_, fromJSON := ParseFile("a.json", text)
		_, fromExpression := ParseExpression("a", raw)
		_, fromTemplate := ParseTemplate("a", raw)
		for _, diag := range slices.Concat(diags, fromJSON, fromExpression, fromTemplate) {
			if diag.Subject == nil {
				t.Fatalf("no location: %v", diag)
			}
		}
	})
}

func literalBlocks(n int) []byte {
	var text []byte
	for i := range n {
		text = fmt.Appendf(text, "resource \"file\" \"f%d\" {\n path = \"/x/d0/f%[1]d\"\n content = \"line %[1]d\\n\"\n mode = \"0644\"\n}\n", i)
	}
	return text
}

func BenchmarkScan(b *testing.B) {
	text := literalBlocks(10_000)
	for b.Loop() {
		scan(text, inFile, defaultPartSizes)
	}
}

func BenchmarkParseFile(b *testing.B) {
	const line = "  a line of some forty characters, ${v}\n"
	for _, n := range []int{2_500, 10_000} {
		for _, c := range []struct{ name, text string }{
			{"blocks", string(literalBlocks(n))},
			{"heredoc", "a = <<-E\n" + strings.Repeat(strings.ReplaceAll(line, "$", ""), n) + "E\n"},
			{"template", "a = <<-E\n" + strings.Repeat(line, n) + "E\n"},
			{"string", `a = "` + strings.Repeat(`a line of some forty characters or so\n`, n) + "\"\n"},
		} {
			text := []byte(c.text)
			run := func(parser string, parse func() (*hcl.File, hcl.Diagnostics)) {
				b.Run(fmt.Sprintf("%s/%d/%s", c.name, n, parser), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if _, diags := parse(); diags != nil {
							b.Fatal(diags)
						}
					}
				})
			}
			run("source", func() (*hcl.File, hcl.Diagnostics) { return ParseFile("a", text) })
			run("hclsyntax", func() (*hcl.File, hcl.Diagnostics) { return hclsyntax.ParseConfig(text, "a", hcl.InitialPos) })
		}
	}
}
