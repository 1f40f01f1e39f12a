package lang

import (
	"fmt"
	"strings"
	"testing"
)

func assertOneError(t *testing.T, errors, want string) {
	t.Helper()
	assertHolds(t, errors, want)
	if strings.Count(errors, "\n") != 1 {
		t.Errorf("want one error, got:\n%.2000s", errors)
	}
}

func inThing(body string) string { return "resource \"thing\" \"t\" {\n" + body + "\n}\n" }

const aModule = "-- m/main.hcl --\nvariable \"name\" {}\nvariable \"size\" { default = 1 }\noutput \"port\" { value = 1 }\n"

var mistakes = []struct{ program, want string }{
	{`resource "thng" "t" {}`, `main.hcl:1 [] Unknown kind: There is no resource kind "thng". Did you mean "thing"?`},
	{`resource "data.feed" "t" {}`, `Unknown kind`},
	{`resorce "thing" "t" {}`, `Did you mean "resource"?`},
	{`resource "thing" "a b" {}`, `Invalid name`},
	{inThing(``) + inThing(``), `main.hcl:4 [] Duplicate declaration: thing.t is already declared at main.hcl:1.`},
	{inThing(`txt = 1`), `main.hcl:2 [] Unsupported argument: An argument named "txt" is not expected here. Did you mean "text"?`},
	{inThing(`text = local.nmae`) + "locals { name = 1 }", `Did you mean "local.name"?`},
	{inThing(`text = name`) + "locals { name = 1 }", `Did you mean "local.name"?`},
	{inThing(`text = uper("a")`), `Did you mean "upper"?`},
	{inThing(`text = host.nme`), `Did you mean "name"?`},
	{inThing(`text = data.feed.d.outt`) + `data "feed" "d" {}`, `Did you mean "out"?`},
	{inThing(`text = each.key`), `"each" exists only in the body of a block with for_each`},
	{inThing(`text = 1 / 0 % 2`), `Operation failed: The result is not a number.`},
	{inThing(`text = timestamp()`), `data "clock"`},
	{inThing(`text = []`), `main.hcl:2 [thing.t] Invalid value: Invalid value for "text": string required`},
	{inThing(`state = "of"`), `one of "on", "off"`},
	{inThing("text = <<EOT\necho ${X:-y}\nEOT"), `write "$${" instead`},
	{inThing("text = <<EOT\necho ${HOME}\nEOT"), `$${HOME}`},
	{inThing(`text = “a”`), `curly quote`},
	{inThing("text = \"caf\xe9\""), `Save it as UTF-8`},
	{"\xff\xfel\x00o\x00", `UTF-16`},
	{inThing(`count = -1`), `Invalid count`},
	{inThing(`count = true`), `use when`},
	{inThing(`for_each = "a"`), `not string`},
	{inThing(`for_each = [{}]`), `build a map`},
	{inThing(`for_each = null`), `for_each is null`},
	{inThing("count = 1\nfor_each = []"), `Both count and for_each`},
	{inThing(`when = "maybe"`), `"when" must be true or false`},
	{inThing(`depends_on = ["thing.u"]`), `without quotes`},
	{inThing(`depends_on = thing.t`), `a list of references`},
	{inThing(`notify = [thing.u.text]`) + `resource "thing" "u" {}`, `names a whole block or instance`},
	{inThing(`notify = [thing.u[2]]`) + `resource "thing" "u" { count = 2 }`, `There is no thing.u[2].`},
	{inThing(`text = thing.u.text`) + `resource "thing" "u" { count = 2 }`, `as in thing.u[0].text`},
	{inThing(`text = thing.u.text`) + `resource "thing" "u" { for_each = ["a"] }`, `as in thing.u["KEY"].text`},
	{inThing(`text = thing.u.text`) + `resource "thing" "u" { when = false }`, `thing.u is null, because its when is false`},
	{inThing(`lifecycle { retry = -1 }`), `cannot be negative`},
	{inThing(`lifecycle { timeout = 5 }`), `not a duration`},
	{inThing(`rule {}`), `"name" is required`},
	{inThing("dynamic \"rule\" {\nfor_each = 1\ncontent { name = 1 }\n}"), `needs a list, set or map`},
	{`semaphore "s" { limit = 0 }`, `at least 1`},
	{"tend { name = \"a\" }\ntend { name = \"b\" }", `already names the program "a"`},
	{"output \"o\" {\nvalue = 1\nprecondition {\ncondition = false\nerror_message = \"Why.\"\n}\n}", `main.hcl:3 [] Precondition failed: Why.`},

	{inThing(`text = thing.t.text`), `thing.t -> thing.t.`},
	{inThing(`text = local.a`) + "locals {\na = local.b\nb = thing.t.out\n}", `thing.t -> local.a -> local.b -> thing.t.`},
	{inThing("notify = [thing.u]\ndepends_on = [thing.u]") + `resource "thing" "u" {}`, `thing.t -> thing.u -> thing.t.`},
	{"module \"m\" {\nsource = \"./m\"\nname = module.m.o\n}\n-- m/main.hcl --\nvariable \"name\" {}\noutput \"o\" { value = var.name }",
		`module.m -> module.m.output.o -> module.m.var.name -> module.m.`},

	{`module "m" { source = "./m" }` + "\n" + aModule, `needs a value for its variable "name"`},
	{"module \"m\" {\nsource = \"./m\"\nname = 1\nsise = 1\n}\n" + aModule, `Did you mean "size"?`},
	{"module \"m\" {\nsource = \"./m\"\nname = 1\n}\nlocals { a = module.m.prot }\n" + aModule, `Did you mean "port"?`},
	{`module "m" { source = "./nowhere" }`, `nowhere does not exist`},
	{`module "m" { source = "https://example.invalid/m" }`, `"git::URL//DIR?ref=REF"`},
	{"module \"m\" { source = \"./m\" }\n-- m/main.hcl --\nmodule \"back\" { source = \"..\" }", `m/main.hcl:1 [] Cannot load the module: module.back: the modules call each other in a cycle`},
	{"module \"m\" {\nsource = \"./m\"\nfor_each = { good = 1, bad = \"x\" }\nn = each.value\n}\n-- m/main.hcl --\nvariable \"n\" {}\n" + inThing("count = 2\ntext = var.n + 1"),
		`m/main.hcl:4 [module.m["bad"].thing.t[0]] Invalid operand: Unsuitable value for left operand: a number is required. It is the first of 2 instances`},
	{inThing("count = 2\ntext = templatefile(\"t.tpl\", { n = [1, \"x\"][count.index] })") + "-- t.tpl --\nfine\n${n + 1}",
		`t.tpl:2 [thing.t[1]] Invalid operand: Unsuitable value for left operand: a number is required. The template is used at main.hcl:3. |${n + 1}`},
	{"-- main.hcl.json --\n{\"locals\": {\n\"a\": \"${uper(1)}\"}}", `main.hcl.json:2 [] Unknown function`},
	{"-- main.hcl.json --\n{\"locals\": {\"a\": {\"k\": 1,\n\"k\": 2}}}", `main.hcl.json:2 [] Duplicate object attribute`},
}

func TestAMistakeIsReportedOnceAndInPlace(t *testing.T) {
	for _, c := range mistakes {
		assertOneError(t, refusal(t, c.program, Options{}), c.want)
	}
}

func TestACheckFindsEveryErrorInOnePass(t *testing.T) {
	errors := refusal(t, `variable "names" {}
		resource "thng" "a" {}
		resource "thing" "b" { txt = 1 }
		resource "thing" "c" { text = local.none }
		resource "thing" "d" {
			for_each = var.names
			state = lower("OF")
		}
		locals { loop = local.loop }
		module "m" {
			source = "./m"
			count = length(var.names)
		}
		resource "thing" "uses_the_broken" { list = [thng.a.x, thing.c.text, local.loop] }
-- m/main.hcl --
		locals { a = 1 + "x" }`, Options{Partial: true})
	var places []string
	for line := range strings.Lines(errors) {
		places = append(places, strings.Fields(line)[0])
	}
	assertList(t, places, "m/main.hcl:1", "main.hcl:2", "main.hcl:3", "main.hcl:4", "main.hcl:7", "main.hcl:9")
}

func nestedModules(depth int, calls string) string {
	return strings.ReplaceAll(calls, "../m@", "./m0") + repeat(depth-1, "-- m#/main.hcl --\n"+calls) + fmt.Sprintf("-- m%d/main.hcl --\n", depth-1) + inThing(``)
}

func TestLimits(t *testing.T) {
	const call = "module \"m\" { source = \"../m@\" }\n"
	const mebibyte = `format("%1048576s", "")`
	const runaway = "[for a in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] : "
	loops := strings.Repeat(runaway, 12) + "a" + strings.Repeat("]", 12)
	assertEqual(t, len(load(t, nestedModules(32, call)).instances()), 1)
	for _, c := range []struct{ program, want string }{
		{nestedModules(33, call), "m31/main.hcl:1 [] Cannot load the module: module.m: modules are nested deeper than the limit of 32"},
		{inThing("count = 1e12"), "limit of 1,000,000"},
		{"module \"m\" {\nsource = \"./m\"\ncount = 1000\n}\n-- m/main.hcl --\n" + inThing("count = 1000"), "limit of 1,000,000"},
		{inThing("any = " + strings.Repeat("[", 300) + strings.Repeat("]", 300)), "at most 256 deep"},
		{"locals { l0 = 1 }\n" + repeat(300, "locals { l@ = [local.l#] }\n"), "main.hcl:258 [] Limit exceeded: Refused: the value is nested deeper than the limit of 256"},
		{"locals { l0 = " + mebibyte + " }\n" + repeat(12, "locals { l@ = [local.l#, local.l#] }\n"), "limit of 256 MiB"},
		{"resource \"thing\" \"t0\" { any = " + mebibyte + " }\n" + repeat(12, "resource \"thing\" \"t@\" { any = [thing.t#.any, thing.t#.any] }\n"), "limit of 256 MiB"},
		{"locals { l0 = 1e999 }\n" + repeat(40, "locals { l@ = local.l# * local.l# }\n"), "main.hcl:5 [] Limit exceeded: Refused: a number is out of range"},
		{inThing("any = " + loops), "main.hcl:2 [thing.t] Limit exceeded: Refused: with the loops around it, this takes more than the limit of 10,000,000 steps"},
		{inThing(`any = try(templatefile("t.tpl", {}), "")`) + "-- t.tpl --\n\n${" + loops + "}", "t.tpl:2 [thing.t] Limit exceeded"},
		{inThing(`text = templatefile("t.tpl", {})`) + "-- t.tpl --\n${templatefile(\"t.tpl\", {})}", "limit of 32"},
		{"variable \"v\" { default = " + loops + " }", "10,000,000 steps"},
		{"variable \"v\" { type = object({ a = optional(any, " + loops + ") }) }", "10,000,000 steps"},
		{"tend { name = " + loops + " }", "10,000,000 steps"},
		{"-- a.hcl.json --\n{\"locals\": {\"a\": [\"${" + loops + "}\"]}}", "10,000,000 steps"},
		{"-- a.hcl.json --\n{\"variable\": {\"v\": {\"type\": \"" + strings.Repeat("list(", 300) + "\"}}}", "at most 256 deep"},
	} {
		assertOneError(t, refusal(t, c.program, Options{}), c.want)
	}
	program := withVariable("type = any") + "-- v.vars.hcl --\nv = " + loops
	assertOneError(t, refusal(t, program, Options{VarFiles: []string{"v.vars.hcl"}}), "v.vars.hcl:1 [] Limit exceeded")
	assertOneError(t, refusal(t, program, Options{Vars: []string{"v=" + loops}}), "10,000,000 steps")
}
