package pippet

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/resources/exec"
	"github.com/tend/tend/resources/internal/conformance"
)

func TestConformance(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.write("out/other", "stays")
	h.program(block("a", "file", h.Path("out/a"), `{ content = "ä", mode = "0640" }`, `revert_params = { ensure = "absent" }`))
	conformance.Check(t, "pippet", conformance.Case{
		Options:   h.options,
		Look:      func() map[string]string { return conformance.Tree(h.Path("out")) },
		Converged: map[string]string{"a": "640 ä", "other": ".*stays"},
		Drift:     func() { h.write("out/a", "drift") },
	})
}

func TestPlanChangesNothing(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.write("a", "old")
	h.write("code/modules/eager/manifests/init.pp", `class eager {
		file { 'DIR/c': content => 'c', noop => false }
		file { 'DIR/held': content => 'c', noop => true } }`)
	h.program(
		block("a", "File", h.Path("a"), `"mode: '0600'\nnoop: false"`),
		block("b", "exec", "b", `{ command = "/bin/touch DIR/b", creates = "DIR/b", noop = false }`),
		block("c", "class", "eager", "null"),
	)
	h.do(agent.Plan)
	h.expect("planned pippet.a", "[mode: 0644 -> 0600]")
	h.expect("planned pippet.b", "/bin/touch DIR/b")
	h.expect("planned pippet.c", "[File[DIR/c] ensure: absent -> file]")
	h.expect("warning pippet.c", "File[DIR/held]", "noop")
	h.check(h.do(agent.Apply).Changed == 3, "the plan has changed something")
	h.holds("held", "")
	h.expectQuiet()

	h.do(agent.Revert)
	h.expect("warning pippet.c", "no revert_params")
	h.holds("c", "c")
}

func TestBadResourcesFailAlone(t *testing.T) {
	h := newHost(t)
	h.NeedTypes("host")
	h.write("code/modules/loop/manifests/init.pp", `class loop { notify { 'a': } -> notify { 'b': } -> Notify['a'] }`)
	h.write("not-a-file/x", "")
	h.program(
		block("type", "fiel", "x", "{}"),
		block("odd", "../x", "x", "{}"),
		block("class", "class", "nowhere", "{}"),
		block("cycle", "class", "loop", "{}"),
		block("parameter", "file", h.Path("p"), `{ colour = "red" }`),
		block("yaml", "file", h.Path("y"), `"a: 1\nb: [x"`),
		block("edge", "file", h.Path("e"), `{ require = "File[/x]" }`),
		block("command", "exec", "echo why; exit 3", `{ provider = "shell" }`),
		block("parent", "file", h.Path("no/such/dir"), `{ content = "x" }`),
		block("address", "host", "bad.test", `{ ip = "x", target = "DIR/hosts" }`),
		block("target", "host", "worse.test", `{ ip = "192.0.2.2", target = "DIR/not-a-file" }`),
		block("host", "host", "good.test", `{ ip = "192.0.2.1", target = "DIR/hosts" }`),
		block("good", "file", h.Path("good"), `{ content = "good" }`),
	)
	summary := h.do(agent.Apply)
	for name, message := range map[string]string{
		"type": "no resource type 'fiel'", "odd": "cannot name", "class": "no class 'nowhere'", "cycle": "dependency cycle",
		"parameter": "no parameter named 'colour'", "yaml": "not valid YAML: line", "edge": "use depends_on",
		"command": "why", "parent": "DIR/no/such", "address": "Invalid IP address", "target": "not-a-file",
	} {
		h.expect("failed pippet."+name, message)
	}
	h.check(summary.Changed == 2 && strings.Contains(h.Read("hosts"), "good.test"), "the rest has not converged")
	h.check(len(h.Starts()) == 1, "Puppet was started as %v", h.Starts())
}

func TestRefreshArrivesOnce(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.write("code/modules/app/manifests/init.pp", `class app {
		include app::other
		exec { 'echo x >>DIR/class': provider => shell, refreshonly => true } }`)
	h.write("code/modules/app/manifests/other.pp", `class app::other { exec { 'echo x >>DIR/other': provider => shell, refreshonly => true } }`)
	const on = "refresh_on = [file.source]"
	program := func(content string) {
		h.program(
			`resource "file" "source" {`, `path = "DIR/source"`, `content = "`+content+`"`, "}",
			block("only", "exec", "only", `{ command = "echo x >>DIR/only", provider = "shell", refreshonly = true }`, on),
			block("plain", "exec", "plain", `{ command = "echo x >>DIR/plain", provider = "shell" }`, on),
			block("guarded", "exec", "guarded", `{ command = "echo x >>DIR/guarded", provider = "shell", unless = "true" }`, on),
			block("service", "service", "s", `{ provider = "base", ensure = "running", hasstatus = true, status = "/bin/test -e DIR/service",
				start = "/bin/sh -c 'echo start >>DIR/service'", restart = "/bin/sh -c 'echo restart >>DIR/service; test ! -e DIR/broken'" }`, on),
			block("class", "class", "app", "{}", on),
			block("deaf", "file", h.Path("code"), `{ ensure = "directory" }`, on),
		)
	}
	program("1")
	h.do(agent.Plan)
	h.expect("planned pippet.only", "refresh")
	h.check(h.do(agent.Apply).Changed == 5, "not just the source and four others have changed")
	for name, want := range map[string]string{"only": "x\n", "plain": "x\n", "guarded": "", "service": "start\n", "class": "x\n", "other": ""} {
		h.holds(name, want)
	}
	program("2")
	h.write("broken", "")
	h.do(agent.Apply)
	h.expect("failed pippet.service", "Failed to call refresh")
	h.do(agent.Apply)
	h.holds("service", "start\nrestart\nrestart\n") // it was still owed
	h.holds("only", "x\nx\n")
}

func TestClassesAndDefinedTypesAreNeverStale(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.NeedTypes("host", "file_line")
	h.write("program/modules/site/manifests/init.pp", `class site(Array[Integer] $ports, Sensitive[String] $key, $tier) {
		file { 'DIR/class': content => "${ports.join(',')} ${key.unwrap} ${tier} ${facts['rack']}" }
		file { 'DIR/copy': source => 'puppet:///modules/site/data' } }`)
	h.write("program/modules/site/files/data", "data")
	h.write("conf/hiera.yaml", "version: 5\nhierarchy: [{name: all, datadir: ., path: all.yaml}]")
	h.write("conf/all.yaml", "site::tier: gold")
	h.write("program/modules/site/facts.d/rack.txt", "rack=r1")
	h.write("program/modules/site/manifests/page.pp", `define site::page($text) { file { "DIR/${title}": content => $text } }`)
	const modules = `modulepath = ["modules"]`
	h.program(
		block("class", "class", "site", `{ ports = [80, 443], key = "k" }`, modules),
		block("page", "Site::Page", "it's $x", `{ text = "' $y \\" }`, modules),
		block("line", "file_line", "line", `{ path = "DIR/copy", line = "data" }`, modules, "depends_on = [pippet.class]"),
		block("host", "host", "a.test", `{ ip = "192.0.2.1", target = "DIR/hosts" }`, modules),
	)
	h.check(h.do(agent.Apply).Failed == 0, "it failed")
	h.holds("class", "80,443 k gold r1")
	h.holds("it's $x", `' $y \`)
	h.holds("copy", "data")

	h.write("program/modules/site/facts.d/rack.txt", "rack=r2")
	h.write("program/modules/site/manifests/page.pp", `define site::page($text) { file { "DIR/${title}": content => 'new' } }`)
	h.write("conf/all.yaml", "site::tier: iron")
	h.write("hosts", "192.0.2.9 b.test\n")
	h.do(agent.Apply)
	h.holds("class", "80,443 k iron r2")
	h.holds("it's $x", "new")
	h.check(strings.Contains(h.Read("hosts"), "a.test") && strings.Contains(h.Read("hosts"), "b.test"), "hosts is %q", h.Read("hosts"))
	h.check(len(h.Starts()) == 1, "Puppet was started as %v", h.Starts())
}

func TestSecretsStayHidden(t *testing.T) {
	h := newHost(t)
	h.write("code/modules/leak/manifests/init.pp", `class leak($text) { fail("bad ${text}") }`)
	h.program(
		block("file", "file", h.Path("a"), `{ content = sensitive("hunter2") }`),
		block("exec", "exec", "e", `{ command = "echo ${sensitive("hunter3")}; false", provider = "shell" }`),
		block("quoted", "file", h.Path("b"), `sensitive("mode: 'hunter4#{'")`),
		block("class", "class", "leak", `sensitive("text: hunter5")`),
		block("yaml", "file", h.Path("c"), `sensitive("a: *hunter6")`),
	)
	h.check(h.do(agent.Apply).Failed == 4, "not four have failed")
	h.holds("a", "hunter2")
	h.expect("failed pippet.class: Evaluation Error", "bad (sensitive)", "leak/manifests/init.pp, line: 1")
	h.check(!h.saw("", "hunter"), "a secret is shown")
	for name, content := range conformance.Tree(h.Path("tend")) {
		h.check(!strings.Contains(content, "hunter"), "a secret is in %s", name)
	}
}

func TestSharingAHostWithOtherKinds(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.NeedTypes("file_line")
	tendFile := func(name, path string) string {
		return `resource "file" "` + name + "\" {\npath = \"DIR/" + path + "\"\ncontent = \"tend\"\n}"
	}
	h.program(block("a", "file", "title", `{ path = "DIR/x/" }`), tendFile("b", "x"))
	_, err := agent.Validate(t.Context(), h.options)
	h.check(err != nil && strings.Contains(err.Error(), "Two owners of one path"), "got %v", err)

	h.write("conf.d/stray", "stray")
	h.write("code/modules/rival/manifests/init.pp", `class rival { file { 'DIR/conf.d/tend': content => 'rival' } }`)
	blocks := []string{
		block("line", "file_line", "line", `{ path = "DIR/new/inner", line = "inner" }`),
		block("inner", "file", h.Path("new/inner"), `{ ensure = "file" }`),
		block("new", "file", h.Path("new"), `{ ensure = "directory" }`),
		block("purge", "file", h.Path("conf.d"), `{ ensure = "directory", recurse = true, purge = true, force = true }`),
		tendFile("kept", "conf.d/tend"), tendFile("deep", "conf.d/sub/tend"),
	}
	h.program(blocks...)
	h.check(h.do(agent.Apply).Failed == 0, "the automatic edges are missing")
	h.expect("changed pippet.purge", "File[DIR/conf.d/stray] ensure: file -> absent")
	h.holds("new/inner", "inner\n")
	h.expectQuiet()

	h.write("conf.d/sub/stray", "stray")
	h.program(append(blocks, block("rival", "class", "rival", "{}"))...)
	h.check(h.do(agent.Apply).Changed == 1, "the purge has hit managed files")
	h.expect("failed pippet.rival", "File[DIR/conf.d/tend], which another resource manages")
	h.holds("conf.d/sub/stray", "")
}

func TestParamsCompareByMeaning(t *testing.T) {
	decode := func(v cty.Value) (p params) {
		if err := p.DecodeValue(v); err != nil {
			t.Fatal(err)
		}
		return p
	}
	want := decode(cty.ObjectVal(map[string]cty.Value{
		"expiry": cty.StringVal("2030-01-02"), "uid": cty.NumberIntVal(9007199254740993), "shell": cty.NullVal(cty.String),
		"ports": cty.MapVal(map[string]cty.Value{"80": cty.True}),
	}))
	for _, text := range []string{
		"uid: 9007199254740993\nexpiry: 2030-01-02\nports: {80: true}\n",
		"\ufeff---\r\n# a comment\r\nports:\r\n  '80': true\r\nshell: ~\r\n<<: {expiry: \"2030-01-02\"}\r\nuid: 9007199254740993",
	} {
		if got := decode(cty.StringVal(text)); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
	for text, problem := range map[string]string{
		"a: 1\na: 2": "already defined", "ensure => present": "name: value", "a: 1\n---\nb: 2": "more than one", "a: &x [*x]": "contains itself",
	} {
		if got := decode(cty.StringVal(text)).Problem; !strings.Contains(got, problem) {
			t.Errorf("%q gives %q, want %q", text, got, problem)
		}
	}
}

func TestExample(t *testing.T) {
	h := newHost(t).keepPuppet()
	h.NeedTypes("file_line")
	if err := os.CopyFS(h.Path("program"), os.DirFS("../../examples/puppet")); err != nil {
		t.Fatal(err)
	}
	conformance.Shell(t, h.Dir, "rm -rf program/out")
	h.options.Kinds = append(h.options.Kinds, exec.Kinds()...)
	h.check(h.do(agent.Apply).Changed == 5, "not all have changed")
	h.holds("program/out/motd", "This host runs Linux.\n* Backups run at 02:00.\n")
	h.holds("program/out/settings", "EDITOR=vi\n")
	h.holds("program/out/reloads.log", "reloaded\n")
}
