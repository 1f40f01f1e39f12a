package stage_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tend/tend/deploy/repository"

	"github.com/tend/tend/deploy/content"
	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/lang"
	"github.com/tend/tend/resources"
)

func TestModulesFromGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	origin := write(t, "-- m/main.hcl --\n"+fileWith(`content = file("../version")`)+`output "v" { value = file.f.content }`+"\n-- unused --\n")
	commit := func(version string) {
		command := exec.Command("sh", "-ec", `printf $0 >version; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm $0; git tag $0`, version)
		command.Dir, command.Env = origin, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	program := func(query string) string {
		return block(`module "m"`, `source = "git::file://`+origin+`//m`+query+`"`) + `output "v" { value = module.m.v }`
	}
	dir, cache := write(t, program("")), t.TempDir()
	next := func(want string, o stage.Options) stage.Result {
		t.Helper()
		o.ModuleCache = cache
		result, err := try(t, dir, o)
		must(t, err)
		wantText(t, result.Description.Outputs["v"].Text, `"`+want+`"`)
		return result
	}
	commit("v1")
	first := next("v1", stage.Options{})
	commit("v2")
	next("v2", stage.Options{UpgradeModules: true, Preview: true})
	next("v1", stage.Options{})
	second := next("v2", stage.Options{UpgradeModules: true})
	next("v1", stage.Options{Previous: first.Staged, KeepModules: true})
	next("v2", stage.Options{Previous: first.Staged})
	must(t, os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(program("?ref=v2")), 0o644))
	next("v1", stage.Options{Previous: first.Staged, KeepModules: true})
	if got := steps(t, first, second); first.Pins[0].Dir != second.Pins[0].Dir || !strings.Contains(got, "modify module module.m") || strings.Contains(files(first.Staged), "unused") {
		t.Errorf("the pins are %v and %v, the files %s, and the steps:\n%s", first.Pins, second.Pins, files(first.Staged), got)
	}

	// A host needs neither the repository nor the cache.
	must(t, os.RemoveAll(origin))
	must(t, os.RemoveAll(cache))
	stored, chunks, tree := repository.Repository{Store: etcdtest.Embedded(t).Store(), Deployment: "d"}, content.Cache(t.TempDir()), t.TempDir()
	_, err := stored.Put(t.Context(), second.Manifest, second.Chunks)
	must(t, err)
	must(t, chunks.Fetch(t.Context(), stored, second.Manifest))
	must(t, chunks.Materialize(second.Manifest, tree))
	path, options, err := second.Open(tree, nil, nil, nil)
	must(t, err)
	options.Kinds = resources.All()
	loaded, problems := lang.Load(t.Context(), path, options)
	if problems != nil {
		t.Fatal(problems)
	}
	wantText(t, loaded.Outputs()["v"].AsString(), "v2")
}
