package lang

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/tend/tend/engine/spec"
)

// outsideReach matches what could read or fetch anything beyond the test's directory,
// and numbers for which honest work is slow.
var outsideReach = regexp.MustCompile(`file|\bsource\b|\\u|\\U|\d{4}|\d[eE]`)

// plantedSecret is too short for the scrubber, which would hide a leak from the fuzzers.
const plantedSecret = "xq7"

// mayReveal matches a program that spells the secret itself, or asks for it to be shown.
var mayReveal = regexp.MustCompile(`nonsensitive|` + plantedSecret)

const fuzzedModule = `
module "m" {
	source = "./m"
	for_each = { a = data.feed.d.out, b = var.secret }
	name = each.value
}
data "feed" "d" {}
variable "secret" {
	sensitive = true
}
-- m/main.hcl --
variable "name" {}
resource "thing" "t" { text = var.name }
output "out" { value = thing.t.out }
`

// exercise loads a program and feeds it outputs, whatever its errors.
func exercise(t *testing.T, name, text string) {
	if outsideReach.MatchString(text) || strings.Contains("\n"+text, "\n-- ") {
		return
	}
	dir := write(t, "-- "+name+" --\n"+text+"\n-- fixed.hcl --"+fuzzedModule)
	check := func(diags spec.Diagnostics) {
		for _, d := range diags {
			if strings.Contains(d.Detail, "bug in tend") || strings.Contains(d.Detail, "goroutine ") {
				t.Fatal(explain(dir, diags))
			}
			if strings.Contains(d.Summary+d.Detail+d.Excerpt+d.Address, plantedSecret) && !mayReveal.MatchString(text) {
				t.Fatalf("an error shows the secret: %s", explain(dir, diags))
			}
		}
	}
	vars := []string{"secret=" + plantedSecret}
	checked, diags := loadDir(dir, Options{Vars: vars, Partial: true, Inspect: true})
	check(diags)
	if checked == nil {
		return
	}
	_, diags = checked.Eval(text)
	check(diags)
	p, diags := loadDir(dir, Options{Vars: vars})
	check(diags)
	if diags != nil {
		return
	}
	r := newRig(t, dir, p)
	for _, out := range []string{"a", "1", ""} {
		var batch []spec.Output
		for _, v := range r.vertices {
			batch = append(batch, spec.Output{Address: v.Address, Resource: v.Resource, Values: outputs{out, strings.Fields(out)}})
		}
		check(r.apply(r.Update(batch)).Problems)
		r.wire()
	}
}

// A filter that is too wide would leave the fuzzers nothing to find.
func TestTheFuzzersReachResources(t *testing.T) {
	if program := inThing(`text = "a"`); outsideReach.MatchString(program) {
		t.Errorf("the fuzzers pass over %s", program)
	}
}

func FuzzProgram(f *testing.F) {
	for _, c := range mistakes {
		f.Add(c.program)
	}
	f.Add("A") // as a file it does not parse, and as an expression it names nothing
	for seed := range uint64(10) {
		var archive strings.Builder
		writeRandomModule(rand.New(rand.NewPCG(seed, 0)), &archive, "", deepestModule)
		f.Add(strings.TrimPrefix(archive.String(), "-- main.hcl --"))
	}
	f.Fuzz(func(t *testing.T, text string) { exercise(t, "main.hcl", text) })
}

func FuzzJSONProgram(f *testing.F) {
	f.Add(`{"variable": {"v": {"type": "list(object({a = optional(bool, true)}))", "default": [{}]}}, "locals": {"l": {"${var.secret}": [1, null]}}}`)
	f.Add(`{"resource": {"thing": {"t": {"count": 2, "text": "${count.index}", "notify": ["${module.m[\"a\"]}"], "rule": [{"name": "r"}]}}}}`)
	f.Fuzz(func(t *testing.T, text string) { exercise(t, "main.hcl.json", text) })
}

// FuzzExpression puts one expression in each place that takes one.
func FuzzExpression(f *testing.F) {
	places := []string{
		inThing("any = @"), inThing("state = @"), inThing("list = @"), inThing("count = @"), inThing("for_each = @"), inThing("count = 2\nwhen = @"),
		inThing("depends_on = [module.m[@]]"), inThing("lifecycle { semaphores = @ }"),
		inThing("dynamic \"rule\" {\nfor_each = @\ncontent { name = rule.value }\n}"),
		inThing("lifecycle {\nprecondition {\ncondition = @\nerror_message = @\n}\n}"),
		withVariable("type = map(object({ a = optional(any, 1) }))\ndefault = @"), "semaphore \"s\" { limit = @ }",
	}
	for place := range places {
		for _, expression := range []string{
			`{ for k, m in module.m : k => m.out... if k != var.secret }`, `data.feed.d.keys[*]`, `sensitive(null)`,
			`data.feed.d.out == "a" ? [var.secret] : toset([1 / 0 % 2])`, `"%{ for k in data.feed.d.keys }${k}%{ endfor }"`, `{ k = { a = -1 } }`,
			`var.secret`, `tonumber(var.secret)`, `{}[var.secret]`, `{ for v in [1, 2] : var.secret => v }`, `{ (var.secret) = 1 }`,
		} {
			f.Add(uint(place), expression)
		}
	}
	f.Fuzz(func(t *testing.T, place uint, text string) {
		exercise(t, "main.hcl", strings.ReplaceAll(places[place%uint(len(places))], "@", text))
	})
}
