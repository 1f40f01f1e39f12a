package stage_test

import (
	"fmt"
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

// install stages a program, and lays out its files as a host does.
func install(t *testing.T, dir string) (string, lang.Options) {
	t.Helper()
	tree := t.TempDir()
	result, err := try(t, dir, stage.Options{})
	must(t, err)
	for _, e := range result.Manifest {
		path := filepath.Join(tree, e.Path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		switch {
		case e.Mode.IsDir():
			must(t, os.MkdirAll(path, 0o700))
		case e.Target != "":
			must(t, os.Symlink(e.Target, path))
		default:
			relative, err := filepath.Rel(stage.Root(""), e.Path)
			must(t, err)
			content, err := os.ReadFile(filepath.Join(dir, relative))
			must(t, err)
			must(t, os.WriteFile(path, content, 0o600))
		}
	}
	path, options, err := result.Open(tree, nil, nil, nil)
	must(t, err)
	return path, options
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
		dir := write(t, program+lyingAround)
		path, options := install(t, dir)
		for _, name := range []string{"x", "a", "sub/y", "nobody", ".hidden", "prod.vars.hcl"} {
			want, _ := evaluate(t, dir, lang.Options{}, name)
			got, err := evaluate(t, path, options, name)
			if fails := c.fails == "all" || strings.Contains(" "+c.fails+" ", " "+name+" "); fails && (err == nil || !strings.Contains(err.Error(), "left out")) || !fails && got != want {
				t.Errorf("%s on %s gives %s and the error %v, where its author has %s", c.expression, name, got, err, want)
			}
		}
	}
}

// The files are those that the first release bundled for each expression.
func TestARevisionWithoutCoverageTakesNothingLeftOutForMissing(t *testing.T) {
	const all = "-- all.yaml --\nall\n"
	const first = `[for f in %s : file(%s) if fileexists(%[2]s)]`
	for _, c := range []struct{ expression, files, want string }{
		{fmt.Sprintf(first, `["all.yaml", "host/${host.name}.yaml"]`, "f"), all, "left out"},
		{fmt.Sprintf(first, `["all.yaml", "host/${host.name}.yaml"]`, `"${path.module}/${f}"`), all, "left out"},
		{fmt.Sprintf(first, `["host/all.yaml", "host/${host.name}.yaml"]`, "f"), "-- host/all.yaml --\n", "left out"},
		{`fileexists(lower("host/${host.name}"))`, "", "left out"},
		{`templatefile("t.tpl", { n = host.name })`, "-- t.tpl --\n%{for f in [\"host/${n}\"]}${fileexists(f)}%{endfor}\n", "left out"},
		{fmt.Sprintf(first, `["all", host.name]`, `"${f}.yaml"`), all, `"all\n"`},
		{fmt.Sprintf(first, `["all", "by/${host.name}"]`, `"host/${f}.yaml"`), "-- host/all.yaml --\nall\n", `"all\n"`},
		{fmt.Sprintf(first, `["all.yaml", "none.yaml"]`, "f"), all, `"all\n"`},
		{`fileexists("host/${host.name}.yaml")`, "", "cty.False"},
		{`[fileexists("none"), fileset(".", "*.yaml")]`, all, "all.yaml"},
	} {
		tree := t.TempDir()
		must(t, os.CopyFS(stage.Root(tree), os.DirFS(write(t, block(`output "v"`, "value = "+c.expression)+"\n"+c.files))))
		path, options, err := stage.Staged{}.Open(tree, nil, resources.All(), nil)
		must(t, err)
		got, err := evaluate(t, path, options, "web")
		if !strings.Contains(fmt.Sprint(got, err), c.want) {
			t.Errorf("%s gives %s and the error %v, want %s", c.expression, got, err, c.want)
		}
	}
}

// Each host is named for the path that it reads.
func TestAnArgumentNeverNamesWhatWasLeftOut(t *testing.T) {
	data := func(path string) string { return block(`data "file" "d"`, "path = "+path) }
	mirror := func(path string) string {
		return block(`resource "directory" "d"`, `path = "/d"`, "purge = true", "source = "+path)
	}
	exec := func(argument string) string { return block(`resource "exec" "e"`, `command = "true"`, argument) }
	include := func(patterns string) string { return block("deployment", "include = ["+patterns+"]") }
	const site = "-- site/a.html --\n-- site/.htaccess --\n-- site/css/a.css --\n-- web.d/a --\n"
	for _, c := range []struct{ name, program, accepted, refused string }{
		{"data", data("host.name"), "main.hcl /no/such", "a.conf nobody files/x ../shared/own"},
		{"included data", data("host.name") + include(`"*.conf"`), "a.conf c.conf", "run.sh"},
		{"data below a directory", data(`"files/${host.name}"`), "x sub/y nobody", ".hidden prod.vars.hcl"},
		{"data known to be missing", data(`"c.conf"`), "any", ""},
		{"data behind a link", data("host.name") + include(`"site"`), "site/in site/none", "site/out site/chain site/dir/y"},
		{"a source", fileWith("source = host.name") + include(`"a.conf"`), "a.conf /no/such", "b.conf"},
		{"an archive", block(`resource "archive" "a"`, `path = "/a"`, "source = host.name"), "/no/such", "a.conf"},
		{"a whole tree", mirror("host.name") + include(`"site"`), "site site/css /no/such", ". files site/dir"},
		{"a known tree", mirror(`"site"`), "any", ""},
		{"all by a glob", mirror("host.name") + include(`"site/**"`), "site site/css", "files"},
		{"the whole program", mirror("host.name") + include(`"**"`), "site files/sub", ". files"},
		{"a part of a tree", mirror("host.name") + include(`"site/*.html", "site/*/*.css"`), "", "site site/css"},
		{"one level of a tree", mirror("host.name") + include(`"files/*/*"`), "", "files"},
		{"a tree without its hidden file", mirror(`"site/${host.name}"`), "css", "."},
		{"a tree beside the program", mirror(`"${host.name}.d"`), "none", "web"},
		{"a place to start", exec("cwd = host.name") + include(`"files", "site/*.html"`), ". .. files /no/such", "site web.d"},
		{"a list", exec(`watch_paths = ["a.conf", host.name]`), "a.conf .", "b.conf"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := write(t, c.program+block(`output "v"`, "value = 1")+lyingAround+site)
			for name, target := range map[string]string{"in": "a.html", "out": "../a.conf", "chain": "out", "dir": "../files/sub"} {
				must(t, os.Symlink(target, filepath.Join(dir, "site", name)))
			}
			path, options := install(t, dir)
			for name := range strings.FieldsSeq(c.accepted) {
				_, err := evaluate(t, path, options, name)
				if err != nil {
					t.Errorf("%s is refused: %v", name, err)
				}
			}
			for name := range strings.FieldsSeq(c.refused) {
				_, err := evaluate(t, path, options, name)
				if err == nil || !strings.Contains(err.Error(), "left out") {
					t.Errorf("%s gives the error %v, want that it may have been left out", name, err)
				}
			}
		})
	}
}
