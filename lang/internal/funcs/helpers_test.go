package funcs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/lang/internal/source"
)

// sandbox reads the real disk, but nothing outside its directory.
type sandbox string

func (s sandbox) check(path string) error {
	if relative, err := filepath.Rel(string(s), path); err != nil || !filepath.IsLocal(relative) {
		return &fs.PathError{Op: "read", Path: path, Err: fs.ErrPermission}
	}
	return nil
}

func (s sandbox) Read(path string) ([]byte, error) {
	if err := s.check(path); err != nil {
		return nil, err
	}
	return source.Read(path)
}

func (s sandbox) Exists(path string) (bool, error) {
	_, err := s.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s sandbox) Glob(dir, pattern string) ([]string, error) {
	// Each ".." may lead up, whichever of the pattern's alternatives it is in.
	highest := filepath.Join(dir, strings.Repeat("../", strings.Count(strings.NewReplacer(`\`, "", "{", "", "}", "", ",", "").Replace(pattern), "..")))
	if err := s.check(highest); err != nil {
		return nil, err
	}
	return Glob(dir, pattern)
}

// fixtures are the files of every test's module.
var fixtures = map[string]string{
	"hello.txt":       "hello\n",
	"empty.txt":       "",
	"windows.txt":     source.BOM + "a\r\nb\r\n",
	"latin1.txt":      "caf\xe9",
	"utf16.txt":       "\xff\xfea\x00",
	"conf/a.conf":     "a",
	"conf/.hidden":    "h",
	"conf/sub/b.conf": "b",
	"greet.tpl":       "Hello, ${name}!\n",
	"list.tpl":        "%{ for i, x in xs ~}\n${i}=${upper(x)}\n%{ endfor ~}\n",
	"value.tpl":       "${x}",
	"outer.tpl":       `<${templatefile("greet.tpl", { name = who })}>`,
	"countdown.tpl":   `${n}%{ for m in range(n) }%{ if m == 0 }.%{ endif }%{ endfor }%{ for m in slice([n - 1], 0, min(n, 1)) }${templatefile("countdown.tpl", { n = m })}%{ endfor }`,
	"broken.tpl":      "fine\n${ 1 + }\n",
	"failing.tpl":     "fine\n\n${tonumber(x)}\n",
}

// A world is a module to evaluate expressions in.
type world struct {
	dir string
	ctx *hcl.EvalContext
}

func newWorld(t testing.TB) world {
	w := world{dir: t.TempDir()}
	for name, content := range fixtures {
		w.write(t, name, content)
	}
	w.ctx = &hcl.EvalContext{
		Functions: Table(Env{Dir: w.dir, Files: sandbox(w.dir), HostName: func() string { return "web1" }}),
		Variables: map[string]cty.Value{"unknown": cty.DynamicVal, "unknown_string": cty.UnknownVal(cty.String)},
	}
	return w
}

func (w world) write(t testing.TB, name, content string) {
	t.Helper()
	path := filepath.Join(w.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, text string) hcl.Expression {
	t.Helper()
	expr, diags := source.ParseExpression("test", []byte(text))
	if diags.HasErrors() {
		t.Fatalf("%s: %v", text, diags)
	}
	return expr
}

func (w world) eval(t testing.TB, text string) (cty.Value, hcl.Diagnostics) {
	t.Helper()
	return parse(t, text).Value(w.ctx)
}

func (w world) value(t testing.TB, text string) cty.Value {
	t.Helper()
	v, diags := w.eval(t, text)
	if diags.HasErrors() {
		t.Fatalf("%s: %v", text, diags)
	}
	return v
}

// wantValues takes expressions, each with another that has the same value and type.
func (w world) wantValues(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, literal := range cases {
		got, diags := w.eval(t, text)
		if want := w.value(t, literal); diags.HasErrors() || !got.RawEquals(want) {
			t.Errorf("%s\n got %#v, %v\nwant %#v", text, got, diags, want)
		}
	}
}

// wantErrors takes expressions, each with a part of its error.
func (w world) wantErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if _, diags := w.eval(t, text); !diags.HasErrors() || !strings.Contains(fmt.Sprint(diags.Errs()), want) {
			t.Errorf("%s: want an error with %q, got %.500v", text, want, diags)
		}
	}
}

// corpus returns the lines of testdata/expressions.txt.
func corpus(t testing.TB) (expressions []string) {
	content, err := os.ReadFile("testdata/expressions.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			expressions = append(expressions, line)
		}
	}
	return expressions
}
