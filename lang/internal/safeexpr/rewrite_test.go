package safeexpr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang/internal/funcs"
	"github.com/tend/tend/lang/internal/source"
)

var mebibyte = cty.StringVal(strings.Repeat("x", 1<<20))

func testContext() *hcl.EvalContext {
	return &hcl.EvalContext{
		Functions: funcs.Table(funcs.Env{Rewrite: Rewrite}),
		Variables: map[string]cty.Value{
			"unknown":  cty.DynamicVal,
			"later":    cty.UnknownVal(cty.String),
			"secret":   cty.StringVal("hunter2").Mark(secret.Mark),
			"secrets":  cty.MapVal(map[string]cty.Value{"hunter2": cty.StringVal("hunter2")}).Mark(secret.Mark),
			"mebibyte": mebibyte,
		},
	}
}

func parse(t *testing.T, text string) hcl.Expression {
	t.Helper()
	expr, diags := source.ParseExpression("test", []byte(text))
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return expr
}

func valueOf(t *testing.T, text string) (cty.Value, hcl.Diagnostics) {
	t.Helper()
	return Rewrite(parse(t, text)).Value(testContext())
}

func assertSameAsHCL(t *testing.T, text string) {
	t.Helper()
	got, diags := valueOf(t, text)
	want, wantDiags := parse(t, text).Value(testContext())
	if diags.HasErrors() != wantDiags.HasErrors() || !diags.HasErrors() && !got.RawEquals(want) {
		t.Errorf("%s\n got %#v, %v\nwant %#v, %v", text, got, diags, want, wantDiags)
	}
}

func TestValuesAreThoseOfHCL(t *testing.T) {
	operands := []string{
		`0`, `-0`, `7`, `-2.5`, `1/0`, `1e30`, `pow(2, 60)`, `"3"`, `"a"`, `true`, `null`, `unknown`, `later`, `sensitive(2)`, `[][0]`,
		`[]`, `[1, 2]`, `["a", 1, true]`, `[null]`, `[later]`, `[[1], []]`, `[secret]`, `[{ a = 1 }, { b = "x" }]`, `tolist([1])`, `toset(["b", "a"])`,
		`{}`, `{ a = 1 }`, `{ a = "x", b = 2 }`, `{ a = null, c = [1] }`, `tomap({ a = true })`, `secrets`,
	}
	for _, a := range operands {
		for _, form := range []string{
			`-(%s)`, `!(%s)`, `"<${%s}>"`, `(%s)[*]`, `{ (%s) = 1 }`, `"%%{ if true }${%s}%%{ endif }."`,
			`[for k, v in %s : [k, v]]`, `{ for k, v in %s : k => v }`, `{ for v in %s : "same" => v... }`, `{ for v in %s : "same" => v }`,
			`[for v in [1, 2] : v if %s]`, `{ for v in [1] : (%s) => v }`, `[for v in [1] : [for v in %s : v]]`, `"%%{ for v in %s }${v},%%{ endfor }"`,
		} {
			assertSameAsHCL(t, fmt.Sprintf(form, a))
		}
		for _, b := range operands {
			for _, operator := range []string{"+", "-", "*", "/", "%", "<", "==", "&&"} {
				assertSameAsHCL(t, fmt.Sprintf("(%s) %s (%s)", a, operator, b))
			}
			for _, condition := range []string{"true", "false"} {
				assertSameAsHCL(t, fmt.Sprintf("%s ? (%s) : (%s)", condition, a, b))
			}
		}
	}
}

func TestRunawaysAreRefused(t *testing.T) {
	const thousandCubed = `[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 0]]]`
	for text, limit := range map[string]string{
		`[for a in range(1e4) : [for b in range(1e4) : a]]`:                         "10,000,000 steps",
		`[for a in range(1e4) : length(range(1e4))]`:                                "10,000,000 steps",
		`[for t in [range(1000)] : [for a in t : [for b in t : [for c in t : 0]]]]`: "10,000,000 steps",
		thousandCubed:                             "10,000,000 steps",
		"try(" + thousandCubed + ", [])":          "10,000,000 steps",
		"can(" + thousandCubed + ")":              "10,000,000 steps",
		"true ? [] : " + thousandCubed:            "10,000,000 steps",
		"[[1]][*][length(" + thousandCubed + ")]": "10,000,000 steps",
		strings.Repeat("[for a in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] : ", 12) + "a" + strings.Repeat("]", 12): "10,000,000 steps",
		`"` + strings.Repeat("%{ for a in range(1000) }", 3) + strings.Repeat("%{ endfor }", 3) + `"`:     "10,000,000 steps",
		`try(templatestring("$${` + thousandCubed + `}", {}), "")`:                                        "10,000,000 steps",
		`[for big in [toset(range(1000))] : [for a in range(1e4) : big]]`:                                 "5,000,000 elements",
		`[for a in range(1000) : mebibyte]`:                                                               "256 MiB",
		`"` + strings.Repeat("${mebibyte}", 65) + `"`:                                                     "64 MiB",
		`try("` + strings.Repeat("${mebibyte}", 65) + `", "")`:                                            "64 MiB",
		`true ? "" : "` + strings.Repeat("${mebibyte}", 65) + `"`:                                         "64 MiB",
		`"${1e9999 * 1e9999}."`: "out of range",
		`1e-9999 / 1e9999`:      "out of range",
		`"1e600000000" + 1`:     "out of range",
		`-"1e600000000"`:        "out of range",
	} {
		_, diags := valueOf(t, text)
		if len(diags) != 1 || !strings.Contains(diags[0].Detail, limit) || diags[0].Subject == nil {
			t.Errorf("%.80s: got %v, want the limit %q", text, diags, limit)
		}
	}
}

// lastSteps evaluates as if all but a few of the steps had been taken.
func lastSteps(t *testing.T, steps int, text string) hcl.Diagnostics {
	m := &meter{steps: maxSteps - steps}
	_, diags := Rewrite(parse(t, text)).Value(m.attach(testContext()))
	return diags
}

func TestStepsThatCannotBeForeseenAreCounted(t *testing.T) {
	for text, steps := range map[string]int{
		`[for a in [1, 2, 3] : length(range(a))]`:                                        9,
		`[for a in [[1], [2, 3]] : [for b in a : b if false]]`:                           5,
		`[for a in [1, 2] : templatestring("%%{ for b in [1, 2, 3] }%%{ endfor }", {})]`: 8,
	} {
		if enough, short := lastSteps(t, steps, text), lastSteps(t, steps-1, text); enough != nil || short == nil {
			t.Errorf("%s should take %d steps: %v, %v", text, steps, enough, short)
		}
	}
}

func TestLargeHonestWorkPasses(t *testing.T) {
	for text, want := range map[string]int{
		`[for a in range(1e5) : a]`:                                                            100_000,
		`[for a in range(4000) : [for b in range(a == 0 ? 4000 : 0) : b]]`:                     4000,
		`[for a in range(4000) : [for b in range(4000) : b] if a == 0]`:                        1,
		`[for a in range(4000) : try([a], [for b in range(4000) : b])]`:                        4000,
		`[for a in range(4000) : [for b in range(a == 0 ? 2000 : 0) : [for c in [1, 2] : c]]]`: 4000,
		`[for a in range(300) : length([for b in [1] : mebibyte])]`:                            300,
	} {
		if value, diags := valueOf(t, text); diags != nil || value.LengthInt() != want {
			t.Errorf("%s: %v", text, diags)
		}
	}
}

func TestALoopStopsAtItsFirstError(t *testing.T) {
	if _, diags := valueOf(t, `[for a in range(1000) : [for b in range(1000) : a.nothing]]`); len(diags) != 1 {
		t.Errorf("got %d errors", len(diags))
	}
}

func TestWhatASecretDecidesIsSensitive(t *testing.T) {
	for _, text := range []string{
		`{ hunter2 = "x" }[secret]`, `tomap({ hunter2 = "x" })[secret]`, `["x"][sensitive(0)]`, `([{ hunter2 = "x" }][*][secret])[0]`,
		`[for k, v in secrets : k]`, `{ for v in [1] : secret => v }`, `[for v in [1] : v if secret != ""]`, `{ (secret) = 1 }`,
		`secret == "" ? 1 : 2`, `true ? secret : ""`, `false ? "" : secret`, `(true ? [secret] : [])[0]`, `secrets[*]`,
		`"a${secret}"`, `"%{ for v in secrets }.%{ endfor }"`, `"%{ if secret != "" }.%{ endif }"`, `sensitive(1) + 1`, `[secret] == []`,
	} {
		if value, diags := valueOf(t, text); diags != nil || !value.HasMark(secret.Mark) {
			t.Errorf("%s is %#v, %v", text, value, diags)
		}
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, text := range []string{
		`{}[secret]`, `secret + 1`, `{ for v in [1, 2] : secret => v }`, `{ for v in concat(keys(secrets), keys(secrets)) : v => 1 }`,
		`[for v in secrets : tonumber(v)]`, `[for v in secrets : {}[v]]`, `[for v in secrets : lookup({}, v)]`,
		`[for v in secrets : { for i in [1, 2] : v => i }]`, `[for v in secrets : v if tobool(v)]`, `[for v in secrets : try(tonumber(v))]`,
		`true ? { (secret) = [] } : { a = 1 }`, `[for v in secrets : true ? { (v) = [] } : { a = 1 }]`,
		`templatestring("$${lookup({}, v)}", { v = secret })`, `templatestring("$${{}[v]}", { v = secret })`,
	} {
		_, diags := valueOf(t, text)
		if diags == nil {
			t.Errorf("%s has no error", text)
		}
		for _, diag := range diags {
			if strings.Contains(diag.Error(), "hunter2") {
				t.Errorf("%s: %v", text, diag)
			}
		}
	}
}

func TestEachEvaluationHasItsOwnLimit(t *testing.T) {
	expr, ctx := Rewrite(parse(t, `[for a in range(n) : length(range(1e4))]`)), testContext()
	for _, n := range []int64{1e4, 2, 1e4, 2} {
		ctx.Variables["n"] = cty.NumberIntVal(n)
		if _, diags := expr.Value(ctx); diags.HasErrors() != (n > 2) {
			t.Errorf("with n = %d: %v", n, diags)
		}
	}
}

func TestAConstantWithALoopAllowsNoVariables(t *testing.T) {
	expr := parse(t, `[for a in var.list : a]`)
	_, got := Rewrite(expr).Value(nil)
	_, want := expr.Value(nil)
	if got.Error() != want.Error() {
		t.Errorf("got %v, want %v", got, want)
	}
}
