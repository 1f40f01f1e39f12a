package lang

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tend/tend/engine/spec"
)

// These benchmarks report ratios from one run, which mean the same on any machine.

func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(i+1)).Replace(format))
	}
	return text.String()
}

func timed(work func()) time.Duration {
	runtime.GC()
	start := time.Now()
	work()
	return time.Since(start)
}

// converge loads a program and gives it every output that it waits for.
func converge(b *testing.B, dir string, values outputs) *Program {
	p, diags := loadDir(dir, Options{})
	if diags != nil {
		b.Fatal(explain(dir, diags))
	}
	for changed := p.Graph().Vertices; changed != nil; {
		var batch []spec.Output
		for _, v := range changed {
			if v.WantOutputs && !v.Unknown {
				batch = append(batch, spec.Output{Address: v.Address, Resource: v.Resource, Values: values})
			}
		}
		changed = p.Update(batch).Changed
	}
	return p
}

// compare runs two pieces of work in turn, and reports the best time of the first
// and its ratio to that of the second.
func compare(b *testing.B, first, second func()) {
	best := [2]time.Duration{time.Hour, time.Hour}
	for b.Loop() {
		best = [2]time.Duration{min(best[0], timed(first)), min(best[1], timed(second))}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(best[0].Seconds()*1000, "ms")
	b.ReportMetric(best[1].Seconds()*1000, "base-ms")
	b.ReportMetric(float64(best[0])/float64(best[1]), "ratio")
}

func loading(b *testing.B, archive string) func() {
	dir := write(b, archive)
	return func() { converge(b, dir, outputs{Out: "x"}) }
}

func BenchmarkOneChangeAgainstAFullEvaluation(b *testing.B) {
	const n, feed = 10_000, "data \"feed\" \"d\" {}\n"
	const body = "path = \"/srv/${each.key}\"\n state = \"on\"\n"
	for _, c := range []struct{ name, program string }{
		{"own block", repeatedBlock(n) + `resource "thing" "one" { text = data.feed.d.out }`},
		{"one instance of a for_each", `resource "thing" "t" {
			for_each = jsondecode(data.feed.d.out)
			text = each.value
			` + body + "}"},
		{"one key that instances read", fmt.Sprintf(`locals { table = jsondecode(data.feed.d.out) }
			resource "thing" "t" {
			for_each = [for i in range(%d) : "k${i}"]
			text = local.table[each.key]
			%s}`, n, body)},
	} {
		b.Run(c.name, func(b *testing.B) {
			texts := []string{"old", "new"}
			for i := range texts {
				if c.name != "own block" {
					texts[i] = "{" + repeat(n-1, `"k@": "v", `) + `"k0": "` + texts[i] + `"}`
				}
			}
			dir := write(b, feed+c.program)
			r, turn := newRig(b, dir, converge(b, dir, outputs{Out: texts[0]})), 0
			compare(b, func() {
				turn++
				assertEqual(b, len(r.produce("data.feed.d", texts[turn%2]).Changed), 1)
			}, func() { converge(b, dir, outputs{Out: texts[0]}) })
		})
	}
}

func repeatedBlock(n int) string {
	return fmt.Sprintf(`resource "thing" "t" {
		count = %d
		path = "/srv/d${count.index %% 100}/f${count.index}"
		text = "line ${count.index}\n"
		state = "on"
	}
	`, n)
}

func BenchmarkModulesAgainstFlat(b *testing.B) {
	const each = "for_each = [for i in range(1000) : \"k${i}\"]\n"
	resources := func(header, name string) string {
		return repeat(5, "resource \"thing\" \"t#\" {\n"+header+"path = \"/srv/${"+name+"}/#\"\ntext = \"of ${"+name+"}\"\n}\n")
	}
	module := "-- m/main.hcl --\nvariable \"name\" { type = string }\n" + resources("", "var.name")
	b.Run("for_each", func(b *testing.B) {
		compare(b, loading(b, "module \"m\" {\nsource = \"./m\"\nname = each.key\n"+each+"}\n"+module), loading(b, resources(each, "each.key")))
	})
	b.Run("literal blocks", func(b *testing.B) {
		flat := repeat(5000, "resource \"thing\" \"t#\" {\npath = \"/srv/k#/0\"\ntext = \"of k#\"\n}\n")
		compare(b, loading(b, repeat(1000, "module \"m#\" {\nsource = \"./m\"\nname = \"k#\"\n}\n")+module), loading(b, flat))
	})
}

var scalingPrograms = []struct {
	name    string
	program func(n int) string
}{
	{"count", repeatedBlock},
	{"for_each", func(n int) string {
		return tableOf(n) + "resource \"thing\" \"t\" {\nfor_each = local.table\npath = \"/srv/${each.key}\"\ntext = each.value\n}"
	}},
	{"literal blocks", func(n int) string {
		return repeat(n, "resource \"thing\" \"t#\" {\npath = \"/srv/#\"\ntext = \"line #\"\n}\n")
	}},
	{"chain of locals", func(n int) string { return "locals { l0 = 1 }\n" + repeat(n, "locals { l@ = local.l# }\n") }},
	{"chain of outputs", func(n int) string {
		return "resource \"thing\" \"t0\" {}\n" + repeat(n, "resource \"thing\" \"t@\" { text = thing.t#.out }\n")
	}},
	{"fan-in", func(n int) string {
		return repeat(n, "resource \"thing\" \"t#\" {}\n") + "resource \"thing\" \"all\" {\nlist = [\n" + repeat(n, "thing.t#.out,\n") + "]\n}"
	}},
	{"instance to instance", func(n int) string {
		return repeatedBlock(n) + fmt.Sprintf("resource \"thing\" \"u\" {\ncount = %d\ntext = thing.t[count.index].out\n}", n)
	}},
	{"lookup", func(n int) string {
		return tableOf(n) + "resource \"thing\" \"t\" {\nfor_each = local.table\ntext = lookup(local.table, each.key, \"\")\n}"
	}},
	{"conditional", func(n int) string { return tableOf(n) + "locals { chosen = true ? local.table : {} }" }},
	{"optional attributes", func(n int) string {
		variable := "variable \"all\" { type = map(object({ a = string, b = optional(number, 1) })) }\n"
		return tableOf(n) + "module \"m\" {\nsource = \"./m\"\nall = { for k, v in local.table : k => { a = v } }\n}\n" +
			"-- m/main.hcl --\n" + variable + "module \"n\" {\nsource = \"./n\"\nall = var.all\n}\n-- m/n/main.hcl --\n" + variable
	}},
	{"one table for every module", func(n int) string {
		return tableOf(n) + "module \"m\" {\nsource = \"./m\"\nfor_each = local.table\nall = local.table\n}\n" +
			"-- m/main.hcl --\nvariable \"all\" { type = map(string) }\n"
	}},
}

func tableOf(n int) string {
	return fmt.Sprintf("locals { table = { for i in range(%d) : \"k${i}\" => \"v\" } }\n", n)
}

func BenchmarkTenTimesTheWork(b *testing.B) {
	for _, c := range scalingPrograms {
		b.Run(c.name, func(b *testing.B) { compare(b, loading(b, c.program(20_000)), loading(b, c.program(2_000))) })
	}
}

func BenchmarkTenThousandInstances(b *testing.B) {
	for _, c := range scalingPrograms[:3] {
		b.Run(c.name, func(b *testing.B) {
			dir, before := write(b, c.program(10_000)), liveBytes()
			var p *Program
			b.ReportAllocs()
			for b.Loop() {
				p = converge(b, dir, outputs{})
			}
			b.ReportMetric(float64(liveBytes()-before)/(1<<20), "MiB-kept")
			runtime.KeepAlive(p)
		})
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
