package lang

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tend/tend/engine/spec"
)

// output returns a root output as JSON.
func (r *rig) output(name string) string {
	r.t.Helper()
	value, _ := r.root.node(r.config.Root.Lookup("output." + name)).value.UnmarkDeep()
	text, err := ctyjson.SimpleJSONValue{Value: cty.TupleVal([]cty.Value{value})}.MarshalJSON()
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text[1 : len(text)-1])
}

func TestOnlyProgramFilesAreRead(t *testing.T) {
	archive := "-- a.hcl --\nresource \"thing\" \"a\" {}\n-- b.hcl.json --\n{\"resource\": {\"thing\": {\"b\": {}}}}\n"
	for _, name := range []string{".a.hcl", ".#a.hcl", "#a.hcl#", "a.hcl~", "a.hcl.swp", "a.hcl.orig", "x.vars.hcl", "x.vars.hcl.json", "c.json", "sub/d.hcl"} {
		archive += "-- " + name + " --\nnot HCL\n"
	}
	r := load(t, archive)
	assertList(t, r.instances(), "thing.a", "thing.b")
	p, _ := loadDir(filepath.Join(r.dir, "a.hcl"), Options{})
	assertList(t, newRig(t, r.dir, p).instances(), "thing.a")
}

func TestAFileCaughtEmptyIsFlagged(t *testing.T) {
	g := load(t, "-- a.hcl --\nlocals {}\n-- b.hcl --\n").Graph()
	assertEqual(t, g.HasEmptyFile && g.NoResources, true)
	g = load(t, `resource "thing" "t" { when = false }`).Graph()
	assertEqual(t, g.HasEmptyFile || g.NoResources, false)
}

func TestDashesInAKindAreUnderscores(t *testing.T) {
	r := load(t, `
		resource "two-words" "a" { text = "x" }
		resource "two_words" "b" { text = "${two_words.a.text}${two-words.a.text}" }`)
	assertList(t, r.instances(), "two_words.a", "two_words.b")
	assertEqual(t, r.thing("two_words.b").Text, "xx")
}

func TestRelativePathsStartAtTheirModule(t *testing.T) {
	r := load(t, `module "m" { source = "./sub" }
-- sub/main.hcl --
		resource "thing" "t" {
			path = "here"
			list = [file("text"), path.module, path.root]
		}
-- sub/text --
inner`)
	sub := filepath.Join(r.dir, "sub")
	assertEqual(t, r.thing("module.m.thing.t").Path, filepath.Join(sub, "here"))
	assertEqual(t, r.vertex("module.m.thing.t").Dir, sub)
	assertList(t, r.thing("module.m.thing.t").List, "inner\n", sub, r.dir)
}

func TestInstances(t *testing.T) {
	for header, want := range map[string]string{
		``:                                   ``,
		`count = 2`:                          `[0] [1]`,
		`count = "1"`:                        `[0]`,
		`for_each = { b = 1, "a\"" = 2 }`:    `["a\""] ["b"]`,
		`for_each = ["b", "a", "b", 1]`:      `["1"] ["a"] ["b"]`,
		`for_each = toset(["a"])`:            `["a"]`,
		`for_each = { a = sensitive("x") }`:  `["a"]`,
		"count = 3\nwhen = count.index != 1": `[0] [2]`,
		"for_each = { a = true, b = false }\nwhen = each.value": `["a"]`,
	} {
		r := load(t, "resource \"thing\" \"t\" {\n"+header+"\n}")
		assertEqual(t, strings.ReplaceAll(strings.Join(r.instances(), " "), "thing.t", ""), want)
		r = load(t, "module \"m\" {\nsource = \"./m\"\n"+header+"\n}\n-- m/main.hcl --\nresource \"thing\" \"t\" {}")
		assertEqual(t, strings.NewReplacer("module.m", "", ".thing.t", "").Replace(strings.Join(r.instances(), " ")), want)
	}
}

func TestABlockThatIsSwitchedOffIsNull(t *testing.T) {
	r := load(t, `
		resource "thing" "off" {
			when = false
			count = [][0]
			text = file("missing")
		}
		module "off" {
			source = "./m"
			when = false
		}
		resource "thing" "some" {
			count = 2
			when = count.index == 1
		}
		resource "thing" "user" { depends_on = [thing.off, module.off, thing.some[0]] }
		output "o" { value = [thing.off, module.off, thing.some[0], thing.some[1].state, try(module.off.o, "none")] }
-- m/main.hcl --
		resource "thing" "t" { text = file("missing") }
		output "o" { value = 1 }`)
	assertList(t, r.instances(), "thing.some[1]", "thing.user")
	assertEqual(t, r.output("o"), `[null,null,null,"on","none"]`)
	assertEqual(t, len(r.wire().Links), 1) // from thing.some[1] to its block
}

func TestAReferenceGivesArgumentsAtOnceAndOutputsLater(t *testing.T) {
	r := load(t, `
		resource "thing" "a" {
			text = 1
			state = null
		}
		resource "thing" "b" { count = 1 }
		output "arguments" { value = [thing.a.text, thing.a.state, thing.a.path, thing.b[*].state] }
		resource "thing" "user" { text = thing.a.out }`)
	assertEqual(t, r.output("arguments"), `["1","on",null,["on"]]`)
	assertEqual(t, r.vertex("thing.b[0]").WantOutputs, false)
	assertEqual(t, r.vertex("thing.user").Unknown, true)
	r.produce("thing.a", "made")
	assertEqual(t, r.thing("thing.user").Text, "made")
}

func TestLifecycle(t *testing.T) {
	r := load(t, `
		semaphore "two" { limit = 1 + 1 }
		resource "thing" "t" {
			count = 2
			text = ["only"][count.index]
			lifecycle {
				retry = count.index + 3
				timeout = "5m"
				semaphores = [semaphore.two]
				precondition {
					condition = count.index == 0
					error_message = "No text for ${count.index}."
				}
			}
		}`)
	l := r.vertex("thing.t[0]").Lifecycle
	assertEqual(t, fmt.Sprint(l.Retry, l.Timeout, l.RetryDelay, l.Backup), fmt.Sprint(3, 5*time.Minute, time.Second, true))
	assertEqual(t, l.Semaphores[0], spec.Semaphore{Address: "semaphore.two", Limit: 2})
	assertEqual(t, fmt.Sprint(r.vertex("thing.t[1]").Err), "precondition failed: No text for 1.")
}

func TestDynamicBlocks(t *testing.T) {
	r := load(t, `
		resource "thing" "t" {
			for_each = { k = { web = [80, 443], db = [] } }
			rule { name = "fixed" }
			dynamic "rule" {
				for_each = each.value
				content {
					name = "${each.key}-${rule.key}"
					dynamic "port" {
						for_each = rule.value
						iterator = p
						content { number = p.value }
					}
				}
			}
		}`)
	assertEqual(t, fmt.Sprint(r.thing(`thing.t["k"]`).Rules), "[{fixed []} {k-db []} {k-web [{80} {443}]}]")
}

func TestTwoModulesFeedEachOther(t *testing.T) {
	r := load(t, `
		module "a" {
			source = "./m"
			name = "a"
			peer = module.b.name
		}
		module "b" {
			source = "./m"
			name = "b"
			peer = module.a.name
		}
-- m/main.hcl --
		variable "name" {}
		variable "peer" {}
		resource "thing" "self" { text = var.name }
		resource "thing" "link" { text = var.peer }
		output "name" { value = thing.self.text }`)
	assertEqual(t, r.thing("module.a.thing.link").Text+r.thing("module.b.thing.link").Text, "ba")
	assertEqual(t, r.relation("module.a.thing.link", "module.b.thing.self"), "after")
}

func TestJSONMeansWhatNativeSyntaxDoes(t *testing.T) {
	native := load(t, `
		variable "v" {
			type = map(object({ n = optional(number, 2) }))
			default = { "$${k}" = {} }
		}
		resource "thing" "a" { for_each = var.v }
		resource "thing" "b" {
			for_each = var.v
			list = ["${each.value.n} ${thing.a[each.key].state}", "$${x}", 1]
			any = { (each.key) = null }
			depends_on = [thing.c]
			refresh_on = [thing.a[each.key]]
			rule { name = "r" }
		}
		resource "thing" "c" {}`)
	json := load(t, `-- main.hcl.json --
		{ "//": "a comment",
		  "variable": { "v": { "type": "map(object({ n = optional(number, 2) }))", "default": { "${k}": {} } } },
		  "resource": { "thing": {
			"a": { "for_each": "${var.v}" },
			"b": { "for_each": "${var.v}",
				"list": ["${each.value.n} ${thing.a[each.key].state}", "$${x}", 1],
				"any": { "${each.key}": null },
				"depends_on": ["thing.c"], "refresh_on": ["${thing.a[each.key]}"],
				"rule": [{ "name": "r" }] },
			"c": {} } } }`)
	assertEqual(t, len(json.vertices), len(native.vertices))
	for address, want := range native.vertices {
		got := *json.vertex(address)
		if got.Dir != "" {
			got.Dir = want.Dir
		}
		if !got.Equal(want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestWindowsFilesMeanTheSame(t *testing.T) {
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	r := loadWith(t, "-- main.hcl --\n"+windows("variable \"v\" {}\noutput \"o\" {\nvalue = [var.v, <<-EOT\n  a\n  b\n  EOT\n]\n}\n")+
		"-- v.vars.hcl --\n"+windows("v = <<EOT\nc\nEOT\n"), Options{VarFiles: []string{"v.vars.hcl"}})
	assertEqual(t, r.output("o"), `["c\n","a\nb\n"]`)
}
