package lang

import (
	"slices"
	"strings"
	"testing"

	"github.com/tend/tend/internal/secret"
)

func TestSensitivityFollowsTheValue(t *testing.T) {
	const sources = `
		variable "password" {
			sensitive = true
			default = "hunter2"
		}
		data "feed" "vault" { sensitive = true }
		resource "thing" "holder" {
			text = var.password
			any = { open = "x", closed = var.password }
		}
		module "m" {
			source = "./m"
			plain = var.password
			marked = "swordfish"
		}
-- m/main.hcl --
		variable "plain" {}
		variable "marked" { sensitive = true }
		output "plain" { value = var.plain }
		output "marked" { value = var.marked }
		output "declared" {
			value = "x"
			sensitive = true
		}
-- t.tpl --
${x}.`
	for expression, want := range map[string]bool{
		`var.password`:                                true,
		`sensitive("x")`:                              true,
		`base64encode(var.password)`:                  true,
		`templatefile("t.tpl", { x = var.password })`: true,
		`{ hunter2 = "x" }[var.password]`:             true,
		`data.feed.vault.out`:                         true,
		`data.feed.vault.keys[0]`:                     true,
		`thing.holder.text`:                           true,
		`thing.holder.out`:                            true,
		`thing.holder.any.closed`:                     true,
		`module.m.plain`:                              true,
		`module.m.marked`:                             true,
		`module.m.declared`:                           true,
		`thing.holder.any.open`:                       false,
		`thing.holder.state`:                          false,
		`nonsensitive(var.password)`:                  false,
	} {
		r := load(t, inThing("text = "+expression)+"output \"o\" { value = thing.t.text }"+sources)
		r.produce("data.feed.vault", "opensesame", "key")
		r.produce("thing.holder", "digest")
		r.thing("thing.t")
		if slices.Contains(r.vertex("thing.t").Sensitive, "text") != want || r.Outputs()["o"].HasMark(secret.Mark) != want {
			t.Errorf("%s: sensitive should be %v", expression, want)
		}
	}
}

func TestTheEngineLearnsEachSecret(t *testing.T) {
	r := load(t, `
		data "feed" "vault" { sensitive = true }
		resource "thing" "echo" {}
		resource "thing" "t" { text = upper(data.feed.vault.out) }
		resource "thing" "u" { text = thing.echo.out }`)
	for _, text := range []string{"first secret", "rotated secret"} {
		assertHolds(t, strings.Join(r.produce("data.feed.vault", text).Secrets, ","), text, strings.ToUpper(text))
	}
	r.produce("thing.echo", "it printed the first secret")
	assertList(t, r.vertex("thing.u").Sensitive, "text")
}

func TestErrorsShowNoSecret(t *testing.T) {
	// Only its parts are shown to the language, so that scrubbing cannot hide a leak.
	const declared = "variable \"v\" {\nsensitive = true\ndefault = \"-hunter2-\"\n}\nlocals { s = trim(var.v, \"-\") }\n"
	sensitive := func(body string) string { return withVariable("sensitive = true\n" + body) }
	check := func(kind string) string {
		return kind + " {\ncondition = var.v == \"\"\nerror_message = \"Not ${trim(var.v, \"-\")}.\"\n}"
	}
	file, jsonFile := Options{VarFiles: []string{"v.vars.hcl"}}, Options{VarFiles: []string{"v.json"}}
	for _, c := range []struct {
		program string
		options Options
	}{
		{declared + inThing(`state = local.s`), Options{}},
		{declared + inThing(`text = file(local.s)`), Options{}},
		{declared + inThing(`text = [for name in sensitive([nonsensitive(local.s)]) : file(name)][0]`), Options{}},
		{declared + inThing(`lifecycle { timeout = local.s }`), Options{}},
		{declared + inThing(`for_each = [local.s]`), Options{}},
		{declared + inThing(`for_each = { (local.s) = 1 }`), Options{}},
		{declared + inThing(`for_each = toset([local.s])`), Options{}},
		{declared + inThing(`count = local.s`), Options{}},
		{declared + inThing(`when = local.s`), Options{}},
		{declared + inThing("dynamic \"rule\" {\nfor_each = { (local.s) = 1 }\ncontent { name = tonumber(rule.key) }\n}"), Options{}},
		{declared + "module \"m\" {\nsource = \"./m\"\nv = { (local.s) = [] }\n}\n-- m/main.hcl --\n" + withVariable("type = map(number)"), Options{}},
		{"module \"m\" {\nsource = \"./m\"\nv = \"hunter2\"\n}\n-- m/main.hcl --\n" + sensitive("type = number"), Options{}},
		{sensitive("type = map(number)\ndefault = { hunter2 = [] }"), Options{}},
		{sensitive("default = [\n\"hunter2\", oops]"), Options{}},
		{sensitive(check("validation")), Options{Vars: []string{"v=-hunter2-"}}},
		{sensitive("type = number"), Options{Vars: []string{"v=hunter2"}}},
		{sensitive("type = map(number)"), Options{Vars: []string{"v={ hunter2 = [] }"}}},
		{sensitive("type = list(string)"), Options{Vars: []string{"v=[{}.hunter2]"}}},
		{sensitive(""), Options{Vars: []string{"hunter2"}}},
		{sensitive("") + "-- v.vars.hcl --\nv = hunter2", file},
		{sensitive("") + "-- v.vars.hcl --\nv = \"hunter2", file},
		{sensitive("") + "-- v.vars.hcl --\nv = \"${hunter2:-}\"", file},
		{sensitive("") + "-- v.vars.hcl --\nv = \"%{hunter2}\"", file},
		{sensitive("") + "-- v.vars.hcl --\nv = <<hunter2\n", file},
		{sensitive("") + "-- v.json --\n{\"v\": hunter2}", jsonFile},
		{sensitive("") + "-- v.json --\n{\"v\": {\"hunter2\": 1, \"hunter2\": 2}}", jsonFile},
	} {
		if errors := refusal(t, c.program, c.options); strings.Contains(errors, "hunter2") || strings.Contains(errors, "bug in tend") {
			t.Errorf("%s\ngives %s", c.program, errors)
		}
	}
	r := load(t, declared+inThing("lifecycle {\n"+check("precondition")+"\n}"))
	assertHolds(t, r.vertex("thing.t").Err.Error(), "Its message is hidden")
}
