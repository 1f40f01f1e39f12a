package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestHeaders(t *testing.T) {
	for code, hidden := range map[string]bool{
		"if err := f(); err != nil {}":          false,
		"if n, err = f(); err != nil {}":        false,
		"if a, b := 1, 2; a > 0 { g(b) }":       false,
		"switch n := f(); { case n > 0: }":      false,
		"switch v := f(); v.(type) {}":          false,
		"if r.asked = true; r.dry {}":           true,
		"if r.err = f(); r.err != nil {}":       true,
		"if m[k] = 1; ok {}":                    true,
		"if n++; n > 1 {}":                      true,
		"if n += 2; n > 1 {}":                   true,
		"if emit(e); ok {}":                     true,
		"if a, b = 1, 2; a > 0 {}":              true,
		"if a := f(); ok { g(a) }":              true,
		"if ok {} else if close(c); ok {}":      true,
		"switch state = 1; { case ok: }":        true,
		"switch f(); v.(type) {}":               true,
		"go func() { if c <- 1; ok { g() } }()": true,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p\nfunc _() {\n"+code+"\n}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := hiddenEffects(file); (len(got) == 1) != hidden {
			t.Errorf("%s has %d findings", code, len(got))
		}
	}
}
