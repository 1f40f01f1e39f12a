package lang

import (
	"fmt"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/internal/secret"
)

func withVariable(body string) string {
	return "variable \"v\" {\n" + body + "\n}\noutput \"o\" { value = var.v }\n"
}

func TestTheStrongestValueWins(t *testing.T) {
	program := withVariable(`default = "default"`) + "-- a.vars.hcl --\nv = \"hcl\"\n-- b.json --\n{\"v\": \"${json}\"}\n"
	environ := []string{"TEND_VAR_v=environment", "TEND_VAR_other=ignored"}
	for want, options := range map[string]Options{
		`"default"`:     {},
		`"environment"`: {Environ: environ},
		`"hcl"`:         {Environ: environ, VarFiles: []string{"b.json", "a.vars.hcl"}},
		`"${json}"`:     {VarFiles: []string{"a.vars.hcl", "b.json"}},
		`"last=1"`:      {Environ: environ, VarFiles: []string{"b.json"}, Vars: []string{"v=first", "v=last=1"}},
	} {
		assertEqual(t, loadWith(t, program, options).output("o"), want)
	}
}

func TestGivenTextTakesTheDeclaredType(t *testing.T) {
	for _, c := range []struct{ body, text, want string }{
		{``, `[1]`, `"[1]"`},
		{`type = string`, `007`, `"007"`},
		{`type = number`, `1.50`, `1.5`},
		{`type = bool`, `true`, `true`},
		{`type = any`, `[1]`, `[1]`},
		{`type = set(string)`, `["b", 1, "b"]`, `["1","b"]`},
		{`type = map(number)`, `{"a": "1"}`, `{"a":1}`},
		{`type = list(string)`, `null`, `null`},
		{"type = list(string)\nnullable = false\ndefault = []", `null`, `[]`},
		{`type = list(object({ a = optional(number, 1), b = optional(string) }))`, `[{}, { a = null, b = 2 }]`, `[{"a":1,"b":null},{"a":1,"b":"2"}]`},
		{`type = map(object({ a = optional(object({ b = optional(bool, true) }), {}) }))`, `{ k = {} }`, `{"k":{"a":{"b":true}}}`},
		{`type = tuple([string, object({ a = optional(number, 1) })])`, `[1, {}]`, `["1",{"a":1}]`},
	} {
		assertEqual(t, loadWith(t, withVariable(c.body), Options{Vars: []string{"v=" + c.text}}).output("o"), c.want)
	}
}

func TestOptionalAttributesKeepSecretsAndUnknowns(t *testing.T) {
	r := load(t, `
		data "feed" "d" {}
		module "m" {
			source = "./m"
			v = [{ a = sensitive("one") }, sensitive({}), { a = data.feed.d.out }]
		}
		output "o" { value = module.m.o }
-- m/main.hcl --
`+withVariable(`type = list(object({ a = optional(string, "none"), b = optional(number, 1) }))`))
	var facts []string
	for _, element := range r.Outputs()["o"].AsValueSlice() {
		a, b := element.GetAttr("a"), element.GetAttr("b")
		facts = append(facts, fmt.Sprint(a.IsKnown(), a.HasMark(secret.Mark), b.IsKnown(), b.HasMark(secret.Mark)))
	}
	assertList(t, facts, "true true true false", "true true true true", "false false true false")
	r.produce("data.feed.d", "three")
	assertEqual(t, r.output("o"), `[{"a":"one","b":1},{"a":"none","b":1},{"a":"three","b":1}]`)
}

func TestACheckNeedsNoValues(t *testing.T) {
	r := loadWith(t, withVariable("type = number"), Options{Partial: true})
	assertEqual(t, r.Outputs()["o"].RawEquals(cty.UnknownVal(cty.Number)), true)
}

func TestBadVariables(t *testing.T) {
	const ports = "type = map(object({ port = number }))"
	const positive = "type = number\nvalidation {\ncondition = var.v > 0\nerror_message = \"${var.v} is not positive.\"\n}"
	file := Options{VarFiles: []string{"v.vars.hcl"}}
	set := func(setting string) Options { return Options{Vars: []string{setting}} }
	for _, c := range []struct {
		body, file string
		options    Options
		want       string
	}{
		{``, ``, Options{}, `main.hcl:1 [] Missing variable: The variable "v" has no default`},
		{`default = 1`, ``, set("vv=1"), `A value is given for "vv", but the program has no such variable. Did you mean "v"?`},
		{`default = 1`, ``, set("v"), `write --var NAME=VALUE`},
		{`type = number`, ``, set("v=many"), `The value from --var v for the variable "v" must be of type number.`},
		{`type = number`, ``, set("v=1e600000000"), `out of range`},
		{`type = number`, ``, Options{Environ: []string{"TEND_VAR_v="}}, `from TEND_VAR_v`},
		{`type = list(string)`, ``, set("v=a,b"), `--var v is not valid HCL for the type list of string`},
		{ports, ``, set(`v={ web = { port = "http" } }`), `at ["web"].port, a number is required`},
		{ports, "\nv = { web = {} }", file, `v.vars.hcl:2 [] Invalid value: The value for the variable "v" must be of type map of object: element "web": attribute "port" is required`},
		{`default = 1`, "w = 1", file, `v.vars.hcl:1 [] Unknown variable`},
		{``, `v = upper("a")`, file, `v.vars.hcl:1 [] Function calls not allowed`},
		{`default = 1`, "-- v.JSON --\n", Options{VarFiles: []string{"v.JSON"}}, `Missing value: The JSON data ends prematurely`},
		{``, ``, Options{VarFiles: []string{"nowhere"}}, `Cannot read the var file`},
		{"type = list(any)\nnullable = false", ``, set("v=null"), `cannot be null`},
		{"type = number\ndefault = []", ``, Options{}, `main.hcl:3 [] Invalid default`},
		{positive, ``, set("v=-1"), `main.hcl:3 [] Invalid value for variable "v": -1 is not positive.`},
	} {
		assertOneError(t, refusal(t, withVariable(c.body)+"-- v.vars.hcl --\n"+c.file, c.options), c.want)
	}
}
