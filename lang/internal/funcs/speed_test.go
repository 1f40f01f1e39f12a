package funcs

import (
	"fmt"
	"strings"
	"testing"
)

// largeWorld has collections of n elements.
func largeWorld(t testing.TB, n int) world {
	w := newWorld(t)
	w.write(t, "large.tpl", "%{ if true }${name}%{ endif }"+strings.Repeat("text\n", n/100))
	for _, definition := range [][2]string{
		{"tuple", fmt.Sprintf(`[for i in range(%d) : "k${i}"]`, n)},
		{"list", `tolist(tuple)`},
		{"set", `toset(tuple)`},
		{"object", `{ for k in tuple : k => k }`},
		{"map", `tomap(object)`},
		{"records", `[for k in tuple : { name = k, tags = [k] }]`},
	} {
		w.ctx.Variables[definition[0]] = w.value(t, definition[1])
	}
	return w
}

var constantTime = []string{
	`lookup(map, "k7", "")`, `lookup(object, "k7", "")`, `lookup(object, "none", "")`, `element(list, 7)`, `element(tuple, 7)`,
	`length(map)`, `length(object)`, `length(list)`, `length(tuple)`, `try(map["none"], object["k7"])`, `can(tuple[-1])`, `can(object.none)`,
	`can(lookup(object, "none"))`, `contains(tuple, "none")`, `contains(list, "k7")`, `contains(set, "none")`, `length(set)`,
}

func TestCostIsIndependentOfSize(t *testing.T) {
	small, large := largeWorld(t, 50), largeWorld(t, 5000)
	for _, text := range append(constantTime, `templatefile("large.tpl", { name = 1 })`) {
		allocations := func(w world) float64 {
			expr := parse(t, text)
			return testing.AllocsPerRun(5, func() { _, _ = expr.Value(w.ctx) })
		}
		if few, many := allocations(small), allocations(large); many > few+10 {
			t.Errorf("%s: %v allocations, and %v with more elements", text, few, many)
		}
	}
}

func benchmark(b *testing.B, expressions ...string) {
	for _, n := range []int{10_000, 100_000} {
		w := largeWorld(b, n)
		for _, text := range expressions {
			b.Run(fmt.Sprintf("%s/%d", text, n), func(b *testing.B) {
				expr := parse(b, text)
				for b.Loop() {
					if _, diags := expr.Value(w.ctx); diags.HasErrors() {
						b.Fatal(diags)
					}
				}
			})
		}
	}
}

func BenchmarkConstant(b *testing.B) { benchmark(b, constantTime...) }

func BenchmarkLinear(b *testing.B) {
	benchmark(b,
		`contains(tuple, 1)`, `toset(tuple)`, `tolist(records)`, `tomap(object)`, `distinct(tuple)`, `distinct(records)`,
		`merge(object, map)`, `merge([for k in tuple : { (k) = 1 }]...)`, `concat(tuple, list)`, `concat([for k in tuple : [k]]...)`,
		`concat([for k in tuple : tolist([k])]...)`, `flatten([tuple, [list]])`, `zipmap(tuple, tuple)`, `keys(object)`, `values(object)`,
		`sort(tuple)`, `join(",", tuple)`, `format("%v", tuple)`, `formatlist("%s!", tuple)`, `setunion(tuple, list)`, `setsubtract(set, list)`, `setproduct(tuple, [1])`,
		`jsondecode(jsonencode(records))`, `yamldecode(yamlencode(object))`, `templatefile("large.tpl", { name = 1 })`,
	)
}

func BenchmarkTable(b *testing.B) {
	for b.Loop() {
		Table(Env{})
	}
}

func TestRememberedMembersStayRight(t *testing.T) {
	largeWorld(t, 50).wantValues(t, map[string]string{
		`[for k in ["k0", "k49", "k50", 1] : contains(set, k)]`:        `[true, true, false, false]`,
		`[for n in [50, 40, 50] : contains(slice(list, 0, n), "k45")]`: `[true, false, true]`,
		`[length(set), length(setunion(set, ["a"]))]`:                  `[50, 51]`,
		`contains(sensitive(set), "k1")`:                               `sensitive(true)`,
		`contains(set, sensitive("k1"))`:                               `sensitive(true)`,
		`contains(concat(tuple, [sensitive("a")]), "a")`:               `sensitive(true)`,
		`contains(concat(tuple, [unknown_string]), "a") ? 1 : 2`:       `unknown ? 1 : 2`,
	})
}
