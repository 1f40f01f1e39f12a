package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

func nest(open, middle, closer string, n int) string {
	return strings.Repeat(open, n) + middle + strings.Repeat(closer, n)
}

func wantOneError(t *testing.T, diags hcl.Diagnostics, line int, text string) {
	t.Helper()
	if len(diags) != 1 || lineOf(diags[0]) != line || !strings.Contains(diags[0].Error(), text) {
		t.Fatalf("want one error on line %d with %q, got %v", line, text, diags.Errs())
	}
}

func TestNestingLimit(t *testing.T) {
	shapes := map[string]func(n int) string{
		"parens.hcl":    func(n int) string { return "a = " + nest("(", `"x"`, ")", n) },
		"brackets.hcl":  func(n int) string { return "a = " + nest("[", "1", "]", n) },
		"objects.hcl":   func(n int) string { return "a = " + nest("{a=", "1", "}", n) },
		"calls.hcl":     func(n int) string { return "a = " + nest("f(", "1", ")", n) },
		"blocks.hcl":    func(n int) string { return nest("b {\n", "", "}\n", n) },
		"strings.hcl":   func(n int) string { return "a = " + nest(`"${`, "1", `}"`, n) },
		"heredocs.hcl":  func(n int) string { return "a = " + nest("<<E\n${", "1", "}\nE\n", n) },
		"ifs.hcl":       func(n int) string { return `a = "` + nest("%{ if true }", "x", "%{ endif }", n) + `"` },
		"fors.hcl":      func(n int) string { return "a = <<E\n" + nest("%{~ /**/ for x in y }\n", "", "%{ endfor }\n", n) + "E" },
		"arrays.json":   func(n int) string { return nest("[", "1", "]", n) },
		"objects.json":  func(n int) string { return nest(`{"a":`, "1", "}", n) },
		"template.json": func(n int) string { return `{"a":"${` + nest("(", "1", ")", n-2) + `}"}` },
		"escaped.json":  func(n int) string { return `{"a":"\u0024\u007b` + nest(`\u0028`, "1", ")", n-2) + `}"}` },
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			if _, diags := ParseFile(name, []byte(shape(MaxNesting)+"\n")); diags != nil {
				t.Fatalf("at the limit: %v", diags)
			}
			for _, n := range []int{MaxNesting + 1, 200_000} {
				_, diags := ParseFile(name, []byte(shape(n)+"\n"))
				if len(diags) != 1 || diags[0].Subject.Filename != name || !strings.Contains(diags[0].Detail, "256") {
					t.Fatalf("%d deep: %v", n, diags)
				}
			}
		})
	}
}

func TestChainLimit(t *testing.T) {
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{"x": cty.DynamicVal}}
	for _, shape := range [][3]string{
		{"!", "x", ""}, {"-", "x", ""}, {"x?x:", "x", ""}, {"x?", "x", ":x"}, {"", "1", "+1"}, {"", "1e1", "-1e1"},
		{"", "x", "&&x"}, {"", "x", "==x"}, {"", "x", "\n*x"}, {"", "x", "[x]"},
	} {
		t.Run(strings.Join(shape[:], ""), func(t *testing.T) {
			expr, diags := ParseExpression("e", []byte(nest(shape[0], shape[1], shape[2], MaxChain)))
			if diags != nil {
				t.Fatalf("at the limit: %v", diags)
			}
			expr.Variables()
			if _, diags := expr.Value(ctx); diags != nil {
				t.Fatalf("evaluating at the limit: %v", diags)
			}
			_, diags = ParseExpression("e", []byte(nest(shape[0], shape[1], shape[2], MaxChain+1)))
			if !strings.Contains(diags.Error(), "at most 10000") {
				t.Fatalf("past the limit: %v", diags)
			}
		})
	}
}

func TestWhatWouldOverwhelmTheParserIsRefused(t *testing.T) {
	chain := strings.Repeat("+1", MaxChain/2)
	for name, text := range map[string]string{
		"chains in chains":    "a = " + nest("(", "1", chain+")", 3),
		"unclosed chains":     "a = " + strings.Repeat("(1"+chain+"+", 3),
		"lines of a for":      "a = {\nfor k in x : k => 1" + strings.Repeat("\n+1", MaxChain+1) + "}",
		"splats":              "a = x" + strings.Repeat("[*]", 2*MaxChain),
		"missed closers":      "a {\n" + strings.Repeat("b {\n c }\n", MaxInnerBlocks+1) + "}",
		"long string":         `a = "` + strings.Repeat("%20", MaxFragments+1) + `"`,
		"long directive":      "a = <<E\n%{ if true }" + strings.Repeat("\n", MaxFragments+1) + "%{ endif }\nE",
		"vast number":         "a = 1e999999999",
		"vast number.json":    `{"a": 1e999999999}`,
		"after an error.json": `{"a": "${)` + strings.Repeat("(", 2*MaxChain) + `"}`,
	} {
		if _, diags := ParseFile(name, []byte(text+"\n")); len(diags) != 1 || diags[0].Subject == nil {
			t.Errorf("%s: want one located error, got %.300v", name, diags)
		}
	}
}

func TestOnlyCodeCounts(t *testing.T) {
	many := strings.Repeat("([{!-", 3*MaxChain)
	for name, text := range map[string]string{
		"string":        `a = "` + many + `\"` + many + `"`,
		"escapes":       `a = "` + strings.Repeat("$${%%{", 1000) + `"`,
		"comments":      "# " + many + "\n// " + many + "\n/* \n" + many + " */",
		"heredoc":       "a = <<-E\n  \"" + many + "\n  E E\n  E",
		"long heredoc":  "a = <<E\n" + strings.Repeat("$a\n", MaxFragments) + "E",
		"siblings":      "a = [" + strings.Repeat("[-1],", 3*MaxChain) + "]",
		"object lines":  "a = {\n" + strings.Repeat("b = 1 + 1 # c\n", 2*MaxChain) + "}",
		"dashes":        "a = b" + strings.Repeat("-b", 3*MaxChain),
		"directives":    `a = "` + strings.Repeat("%{if !x}${-1}%{else}%{endif}", 1000) + `"`,
		"like a shell":  `a = "${a::b()} ${a==b} ${a%b} ${a/b} ${!a} ${a?b:c} ${a[*]} $${a:-b} “a” 'b'"`,
		"string.json":   `{"a": "` + many + `\"` + many + `"}`,
		"not code.json": `{"//": "${X:-'y'} ${ ) it's “fine”"}`,
	} {
		if _, diags := ParseFile(name, []byte(text+"\n")); diags != nil {
			t.Errorf("%s: %.300v", name, diags)
		}
	}
}

func TestShellSyntaxSuggestsEscape(t *testing.T) {
	for _, expansion := range []string{
		"${X:-y}", "${X:=y}", "${X:?it's unset}", "${#x}", "${#}", "${x%%y}", "${x%.*}", "${x#*/}", "${x##*/}", "${arr[@]}",
		"${!arr[@]}", "${#arr[@]}", "${x//a/b}", "${x^^}", "${x,,}", "${1:-}", "${@}", "${@:2}", "${x:0:1}", "${X:-${y}}",
	} {
		t.Run(expansion, func(t *testing.T) {
			_, diags := ParseFile("a.hcl", []byte("b {\n  a = <<E\n  echo \""+expansion+"\" 'x'\nE\n}\n"))
			wantOneError(t, diags, 3, `"$${"`)
			_, diags = ParseFile("a.hcl", []byte("b {\n  a = \"echo "+expansion+"\"\n}\n"))
			wantOneError(t, diags, 2, `"$${"`)
			_, diags = ParseTemplate("a.tpl", []byte("#!/bin/sh\necho "+expansion+"\n"))
			wantOneError(t, diags, 2, `"$${"`)
		})
	}
}

func TestOneErrorNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		line  string
		at    int
		cause string
	}{
		{"a = “x”", 2, "curly quote"},
		{"a = ‘x’", 2, "curly quote"},
		{`a = "x”`, 2, "curly quote"},
		{"a = 'x y'", 2, "Single quotes"},
		{"a =\u00a01", 2, "non-breaking space"},
		{"\u00a0\u00a0a = 1", 2, "non-breaking space"},
		{"a\u200b = 1", 2, "U+200B"},
		{"a = –1", 2, "dash"},
		{`a = "x`, 2, "does not end on its line"},
		{"a = <<EOT\nx\nEOF", 2, `end marker "EOT"`},
		{"a = <<EOT \nx\nEOT", 2, "even spaces"},
		{"/* a", 2, "Unclosed comment"},
		{"a = [1)", 2, `Expected "]"`},
		{"a = f(1,", 3, "opened on line 2"},
		{"a = 1;", 2, `";"`},
		{"a = \"caf\xe9\"", 2, "Latin-1"},
	} {
		t.Run(c.line, func(t *testing.T) {
			file, diags := ParseFile("a.hcl", []byte("b {\n"+c.line+"\n}\nc {\n  d = \"e\"\n}\n"))
			wantOneError(t, diags, c.at, c.cause)
			if file == nil || file.Bytes == nil {
				t.Error("no text to show an excerpt from")
			}
		})
	}
}

func TestJSONErrorNamesTheCause(t *testing.T) {
	for line, cause := range map[string]string{`“a”: 1`: "curly quote", `'a': 1`: "Single quotes", `"a": [1}`: "Unbalanced", `"a": nul`: "null"} {
		_, diags := ParseFile("a.json", []byte("{\"b\": {\n"+line+"\n}}\n"))
		wantOneError(t, diags, 2, cause)
	}
}

func TestIndependentErrorsAreAllReported(t *testing.T) {
	_, diags := ParseFile("a.hcl", []byte("a b = 1\nc = <<E\n${A:-1}\n${#B}\nE\nd = 'x'\n"))
	var lines []int
	for _, diag := range diags {
		lines = append(lines, lineOf(diag))
	}
	if got := fmt.Sprint(lines); got != "[1 3 4 6]" {
		t.Errorf("errors on lines %s: %v", got, diags.Errs())
	}
}

func TestTemplateKeepsLineEnds(t *testing.T) {
	for _, text := range []string{"a\r\nb\r\n", "100%\r\n", "a$\r\n", "$x\r\n", "%d\r\n", "$${\r\n", "$x\n"} {
		expr, diags := ParseTemplate("t", []byte(text+"${1}"+text))
		got, _ := expr.Value(nil)
		if want := strings.ReplaceAll(text+"1"+text, "$${", "${"); diags != nil || !got.RawEquals(cty.StringVal(want)) {
			t.Errorf("%q: got %#v, %v", text, got, diags)
		}
	}
}

func TestTemplateWithLoneCRIsNotSilentlyLiteral(t *testing.T) {
	_, diags := ParseTemplate("t", []byte("a\r\nb\rc ${1}"))
	wantOneError(t, diags, 2, "carriage return")
}
