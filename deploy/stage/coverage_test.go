package stage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/lang"
	"github.com/tend/tend/resources"
)

// evaluate returns the output "v" of a program on a host with this name, or its errors.
func evaluate(t *testing.T, path string, options lang.Options, name string) (string, error) {
	t.Helper()
	options.Kinds = resources.All()
	options.Host = func() cty.Value { return cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(name)}) }
	program, problems := lang.Load(t.Context(), path, options)
	if problems != nil {
		return "", problems
	}
	return program.Outputs()["v"].GoString(), nil
}

// The oracle is the program among all of its author's files.
func TestAHostGetsTheAuthorsValueOrAnError(t *testing.T) {
	for _, c := range []struct{ expression, include, fails string }{
		{expression: `[for f in ["a.conf", "files/${host.name}"] : file(f) if fileexists(f)]`, fails: ".hidden prod.vars.hcl"},
		{expression: `fileexists("${host.name}.conf")`, fails: "sub/y"},
		{expression: `[fileexists("c.conf"), try(file("d.conf"), host.name), fileset(".", "*.tpl")]`},
		{expression: `fileset("files", "${host.name}/*")`, fails: ".hidden prod.vars.hcl"},
		{expression: `fileexists(lower("files/${host.name}"))`, fails: "all"},
		{expression: `try(file(lower("files/${host.name}")), "fallback")`, fails: "all"},
		{expression: `can(try(file(lower("files/${host.name}"))))`, fails: "all"},
		{expression: `fileset(lower("files/${host.name}"), "*")`, fails: "all"},
		{expression: `try(file(lower("files/${host.name}")), "fallback")`, include: `"files/**"`, fails: "prod.vars.hcl"},
	} {
		program := block(`output "v"`, "value = "+c.expression)
		if c.include != "" {
			program += block("deployment", "include = ["+c.include+"]")
		}
		dir, tree := write(t, program+lyingAround), t.TempDir()
		result, err := try(t, dir, stage.Options{})
		must(t, err)
		for _, e := range result.Manifest {
			relative, _ := filepath.Rel(stage.Root(""), e.Path)
			if content, err := os.ReadFile(filepath.Join(dir, relative)); err == nil {
				must(t, os.MkdirAll(filepath.Dir(filepath.Join(tree, e.Path)), 0o700))
				must(t, os.WriteFile(filepath.Join(tree, e.Path), content, 0o600))
			}
		}
		path, options, err := result.Open(tree, nil, nil)
		must(t, err)
		for _, name := range []string{"x", "a", "sub/y", "nobody", ".hidden", "prod.vars.hcl"} {
			want, _ := evaluate(t, dir, lang.Options{}, name)
			got, err := evaluate(t, path, options, name)
			if fails := c.fails == "all" || strings.Contains(" "+c.fails+" ", " "+name+" "); fails && (err == nil || !strings.Contains(err.Error(), "left out")) || !fails && got != want {
				t.Errorf("%s on %s gives %s and the error %v, where its author has %s", c.expression, name, got, err, want)
			}
		}
	}
}
