package config

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/tend/tend/lang/internal/gitmod"
)

const twoCalls = `variable "name" {}
module "a" {
  source = "./m"
  path   = "/é/${var.name}"
}
module "b" {
  source     = "./m"
  count      = 2
  path       = module.a.out
  depends_on = [module.a]
}
output "all" { value = [module.b[*].out, [for m in module.b : m.out], module.b[length(var.name)].out] }
output "own" { value = [for var in [{ name = 1 }] : var.name] }
-- m/main.hcl --
variable "path" {}
resource "file" "f" { path = var.path }
output "out" { value = file.f.path }
`

func TestTheIndexLeadsAcrossModules(t *testing.T) {
	a := analyze(twoCalls)
	assertList(t, summaries(a))
	assertList(t, symbols(a, "main.hcl"), "var.name 4 12", "module.a 9 10", "module.b 12 12 12", "output.all", "output.own")
	assertList(t, symbols(a, "m/main.hcl"), "var.path 2 4 9", "file.f 3", "output.out 9 12 12 12")

	for _, c := range []struct {
		line, column int
		want         string
	}{
		{1, 12, "main.hcl:1,10-16 var.name main.hcl:1,10-16"},
		{4, 17, ""},
		{4, 18, "main.hcl:4,18-26 var.name main.hcl:1,10-16"},
		{4, 26, "main.hcl:4,18-26 var.name main.hcl:1,10-16"},
		{4, 27, ""},
		{4, 3, "main.hcl:4,3-7 var.path m/main.hcl:1,10-16"},
		{9, 18, "main.hcl:9,16-24 module.a main.hcl:2,8-11"},
		{9, 26, "main.hcl:9,24-28 output.out m/main.hcl:3,8-13"},
		{13, 55, ""},
	} {
		got := ""
		if o, ok := a.Index.At(unsaved+"/main.hcl", c.line, c.column); ok {
			got = short(o.Range) + " " + o.Symbol.Name + " " + short(o.Symbol.Range)
		}
		if got != c.want {
			t.Errorf("at %d,%d: got %q, want %q", c.line, c.column, got, c.want)
		}
	}
}

func TestAnErrorHasItsWholeRangeOnce(t *testing.T) {
	a := analyze(twoCalls + "resource \"file\" \"g\" {\npath = \"/g\"\nnotify = [[\n1,\n]]\n}\nresource \"fiel\" \"h\" { path = var.path }\n")
	assertList(t, summaries(a), "m/main.hcl:10,10-16 Unknown kind", "m/main.hcl:6,11-8,2 Invalid entry in notify")
	assertList(t, symbols(a, "m/main.hcl")[:1], "var.path 2 10 4 9")
}

func TestAnOverlayReplacesAndAddsFiles(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/a.hcl", []byte("locals { saved = 1 }"), 0o600))
	must(t, os.WriteFile(dir+"/b.hcl", []byte("locals { b = [local.edited, local.added] }"), 0o600))
	a := Analyze(dir, Options{Files: Overlay{
		dir + "/a.hcl":      []byte("locals { edited = host.anything }"),
		dir + "/c.hcl":      []byte(`locals { added = file("never read") }`),
		dir + "/x.vars.hcl": []byte("ignored = 1"),
	}})
	assertList(t, summaries(a))
	assertList(t, summaries(Analyze(dir, Options{})), dir+"/b.hcl:1,15-27 Unknown reference", dir+"/b.hcl:1,29-40 Unknown reference")
}

func TestAModuleFromGitIsNeverFetched(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir, repository, cache := t.TempDir(), t.TempDir(), t.TempDir()
	must(t, os.WriteFile(repository+"/main.hcl", []byte("variable \"in\" {}\noutput \"out\" { value = var.in }\n"), 0o600))
	for _, arguments := range []string{"init", "add .", "-c user.name=T -c user.email=t@example.invalid commit -m first"} {
		git := exec.Command("git", strings.Fields(arguments)...)
		git.Dir, git.Env = repository, []string{"GIT_CONFIG_NOSYSTEM=1"}
		must(t, git.Run())
	}
	from, main := "git::file://"+repository, filepath.Join(dir, "main.hcl")
	options := Options{ModuleCache: cache, Files: Overlay{main: []byte(`module "m" {
		source = "` + from + `"
		count = 1
		in = [count.index, local.missing]
	}
	locals { a = [module.m[0].out, module.m[0].other] }`)}}
	lines := func(t *testing.T) (a Analysis, all []string) {
		assertUntouched(t, filepath.Dir(dir))
		a = Analyze(dir, options)
		for _, diag := range a.Diagnostics {
			all = append(all, map[hcl.DiagnosticSeverity]string{hcl.DiagError: "error ", hcl.DiagWarning: "warning "}[diag.Severity]+diag.Summary)
		}
		return a, all
	}
	t.Run("before", func(t *testing.T) {
		_, got := lines(t)
		assertList(t, got, "warning Module not fetched", "error Unknown reference")
	})

	resolver := gitmod.NewResolver(gitmod.Options{CacheDir: cache, LockDir: dir})
	checkout, err := resolver.Resolve(t.Context(), from)
	must(t, err)
	must(t, resolver.SaveLock())
	t.Run("after", func(t *testing.T) {
		a, got := lines(t)
		assertList(t, got, "error Unknown reference", "error Unknown attribute")
		if o, ok := a.Index.At(main, 6, 29); !ok || o.Symbol.Range.Filename != checkout+"/main.hcl" {
			t.Errorf("the output leads to %+v", o.Symbol)
		}
	})
}
