package lang

import (
	"strings"
	"testing"
)

func TestErrorsMaskSecretsThatAreWrittenOut(t *testing.T) {
	for _, program := range []string{
		`resource "thing" "a" { text = "${sensitive("hunter2")}${local.missing}" }`,
		`resource "thing" "a" { txet = sensitive("hunter2") }`,
		`resource "thing" "a" { text = sensitive("hunter2") oops }`,
		`resource "thing" "a" { text = sensitive("hunter2) }`,
		`resource "thing" "a" { text = sensitive(hunter2) }`,
		`resource "thing" "a" { text = sensitive(tonumber("hunter2")) }`,
		`resource "thing" "a" { text = sensitive("hun\qter2") }`,
		"locals {\n a = sensitive({\n b = [\"é\", \"hunter2\" 1]\n })\n}",
		"locals {\n a = sensitive(<<E\nhunter2 ${1 +}\nE\n)\n}",
		"locals {\n a = [\"open, sensitive(\"hunter2\")]\n}",
		"variable \"a\" {\n default = \"hunter2\" oops\n sensitive = true\n}",
		"output \"a\" {\n value = \"hunter2${local.missing}\"\n sensitive = true\n}",
		"-- main.hcl.json --\n" + `{"locals": {"a": "${sensitive(\"hunter2\")}" "b": 1}}`,
	} {
		if got := refusal(t, program+"\n", Options{}); strings.Contains(got, "ter2") || !strings.Contains(got, "***") {
			t.Errorf("%s\ngave %s", program, got)
		}
	}
	got := refusal(t, `resource "thing" "a" { list = [sensitive("x"), nonsensitive("plain"), var.missing] }`, Options{})
	if !strings.Contains(got, `[sensitive("*"), nonsensitive("plain"), var.missing]`) {
		t.Error(got)
	}
}

func TestConstantsAreCheckedInBlocksThatAreOff(t *testing.T) {
	const module = "\n-- m/main.hcl --\nmodule \"n\" { source = \"../n\" }\n-- n/main.hcl --\nresource \"thing\" \"a\" { state = \"maybe\" }\n"
	for _, off := range []string{`when = host.os == "other"`, "count = 0", "for_each = {}", "for_each = [\"a\"]\nwhen = each.key == \"b\""} {
		for _, program := range []string{
			"resource \"thing\" \"a\" {\n" + off + "\nstate = \"maybe\"\n}",
			"module \"m\" {\n" + off + "\nsource = \"./m\"\n}" + module,
			"module \"m\" {\n" + off + "\nsource = \"./m\"\nport = \"many\"\n}\n-- m/main.hcl --\nvariable \"port\" { type = number }\n",
		} {
			if got := refusal(t, program, Options{}); strings.Count(got, "Invalid value:") != 1 {
				t.Errorf("%s\ngave %s", program, got)
			}
		}
	}
	load(t, "locals { a = null }\nresource \"thing\" \"a\" {\nwhen = local.a != null\nstate = local.a.state\n}")
}

func TestMisspeltOptionalAttribute(t *testing.T) {
	const variable = `variable "sites" { type = map(object({ name = string, root = optional(string), port = optional(number), uid = optional(number) })) }`
	got := refusal(t, variable, Options{Vars: []string{`sites={blog = {name = "a", rooot = "/srv"}}`}})
	if !strings.Contains(got, `at ["blog"], there is no attribute "rooot". Did you mean "root"? |`) {
		t.Error(got)
	}
	loadWith(t, variable, Options{Vars: []string{`sites={blog = {name = "a", host = "b", gid = 1, root = "/", roots = []}}`}})
}
