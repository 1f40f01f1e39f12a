package funcs

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestRunAwayIsRefusedInLittleMemory(t *testing.T) {
	w := newWorld(t)
	bomb, err := base64Gzip(strings.Repeat("\x00", maxBytes+1))
	if err != nil {
		t.Fatal(err)
	}
	laughs := "a0: &a0 [x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, value := range map[string]string{
		"bomb": bomb, "laughs": laughs, "big": strings.Repeat("a\n", 50_000),
		"deep": strings.Repeat("[", 1<<20), "dashes": strings.Repeat("- ", 1<<20),
		"past": strings.Repeat("[", maxNesting+1) + strings.Repeat("]", maxNesting+1),
	} {
		w.ctx.Variables[name] = cty.StringVal(value)
	}
	w.ctx.Variables["thousand"] = w.value(t, "range(1001)")
	for text, limit := range map[string]string{
		`range(1000001)`:                                          "1,000,000",
		`range(0, 1, 1e-30)`:                                      "1,000,000",
		`range(1 / 0)`:                                            "1,000,000",
		`setproduct(range(1001), range(1000))`:                    "1,000,000",
		`setproduct([for i in range(64) : [1, 2]]...)`:            "1,000,000",
		`concat([for i in thousand : thousand]...)`:               "1,000,000",
		`split("", replace(big, "a", "aaaaaaaaaaaaaaaaaaaaaaa"))`: "1,000,000",
		`format("%999999999999999999999s", "")`:                   "64 MiB",
		`format("%.99999999f", 1)`:                                "64 MiB",
		`format("%99999999v", null)`:                              "64 MiB",
		`format(replace(big, "a", "%[1]s"), big)`:                 "64 MiB",
		`formatlist("%99999d", range(1000))`:                      "64 MiB",
		`formatlist("%d%s", range(1000), big)`:                    "64 MiB",
		`indent(1e12, "a\nb")`:                                    "64 MiB",
		`indent(100000, big)`:                                     "64 MiB",
		`join(big, range(1000))`:                                  "64 MiB",
		`replace(big, "a", big)`:                                  "64 MiB",
		`replace(substr(big, 0, 2000), "/a/", big)`:               "64 MiB",
		`replace(big, "/(?s).+/", replace(big, "a", "$0"))`:       "64 MiB",
		`replace(sensitive(big), "", big)`:                        "64 MiB",
		`jsonencode([for i in range(1000) : big])`:                "64 MiB",
		`yamlencode([for i in range(1000) : big])`:                "64 MiB",
		`base64gunzip(bomb)`:                                      "64 MiB",
		`yamldecode(laughs)`:                                      "1,000,000",
		`yamldecode(deep)`:                                        "256",
		`yamldecode(dashes)`:                                      "256",
		`yamldecode(past)`:                                        "256",
		`jsondecode(deep)`:                                        "256",
		`jsondecode(past)`:                                        "256",
		`jsondecode("1e99999999")`:                                "out of range",
		`yamldecode("a: 12e4567890")`:                             "out of range",
		`tonumber("1e99999999")`:                                  "out of range",
		`ceil("1e99999999")`:                                      "out of range",
		`format("%d", "1e99999999")`:                              "out of range",
		`cidrsubnets("10.0.0.0/8", 1e9)`:                          "24 bits",
		`fileset(".", replace(substr(big, 0, 80), "a", "{a,b}"))`: "10000",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		w.wantErrors(t, map[string]string{text: limit})
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 48<<20 {
			t.Errorf("%s took %d MiB", text, used>>20)
		}
	}
}

func TestLimitsAllowWhatTheyName(t *testing.T) {
	w := newWorld(t)
	deepest := strings.Repeat("[", maxNesting) + strings.Repeat("]", maxNesting)
	w.ctx.Variables["deepest"] = cty.StringVal(deepest)
	w.wantValues(t, map[string]string{
		`length(range(1000000))`:          `1000000`,
		`jsonencode(jsondecode(deepest))`: `deepest`,
		`jsonencode(yamldecode(deepest))`: `deepest`,
		`format("%.999999999s", "a")`:     `"a"`,
	})
}
