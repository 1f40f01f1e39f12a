package lang

import (
	"fmt"
	"testing"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/engine/wiring"
)

func named(address string) func(*spec.Vertex) bool {
	return func(v *spec.Vertex) bool { return v.Address == address }
}

// relation tells how one vertex stands to another: "refreshed", "after" or "free".
func (r *rig) relation(later, earlier string) string {
	r.vertex(later)
	r.vertex(earlier)
	switch w := r.wire(); {
	case reaches(w, later, named(earlier), func(l wiring.Link) bool { return l.Refresh }):
		return "refreshed"
	case follows(w, later, named(earlier)):
		return "after"
	}
	return "free"
}

func TestEdges(t *testing.T) {
	const others = `
		resource "thing" "one" {}
		resource "thing" "many" { for_each = ["a", "b"] }
		module "mod" { source = "./m" }
		module "mods" {
			source = "./m"
			count = 2
		}
		locals { through = thing.one.text }
-- m/main.hcl --
		resource "thing" "in" {}
		resource "thing" "beside" {}
		output "text" { value = thing.in.text }
		output "late" {
			value = "x"
			depends_on = [thing.beside]
		}`
	const a, b, it = `thing.many["a"]`, `thing.many["b"]`, "thing.it"
	for _, c := range []struct{ body, later, want, earlier string }{
		{`text = thing.one.text`, it, "after", "thing.one"},
		{`text = local.through`, it, "after", "thing.one"},
		{`when = thing.one.state == "on"`, it, "after", "thing.one"},
		{`depends_on = [thing.one]`, it, "after", "thing.one"},
		{`refresh_on = [thing.one]`, it, "refreshed", "thing.one"},
		{`notify = [thing.one]`, "thing.one", "refreshed", it},
		{`refresh_on = [thing.many]`, it, "refreshed", b},
		{`refresh_on = [thing.many["a"]]`, it, "refreshed", a},
		{`refresh_on = [thing.many["a"]]`, it, "free", b},
		{`text = thing.many[lower("A")].text`, it, "after", a},
		{`text = thing.many[lower("A")].text`, it, "free", b},
		{`text = thing.many[sensitive("a")].text`, it, "after", b},
		{`list = [for k in ["a"] : thing.many[k].state]`, it, "after", b},
		{`notify = [thing.many]`, b, "refreshed", it},
		{`notify = [thing.many["a"]]`, b, "free", it},
		{`depends_on = [module.mod]`, it, "after", "module.mod.thing.beside"},
		{`refresh_on = [module.mods]`, it, "refreshed", "module.mods[1].thing.in"},
		{`refresh_on = [module.mods[0]]`, it, "free", "module.mods[1].thing.in"},
		{`notify = [module.mod]`, "module.mod.thing.in", "refreshed", it},
		{`notify = [module.mods[1]]`, "module.mods[1].thing.in", "refreshed", it},
		{`notify = [module.mods[1]]`, "module.mods[0].thing.in", "free", it},
		{`text = module.mod.text`, it, "after", "module.mod.thing.in"},
		{`text = module.mod.text`, it, "free", "module.mod.thing.beside"},
		{`text = module.mod.late`, it, "after", "module.mod.thing.beside"},
	} {
		r := load(t, fmt.Sprintf("resource \"thing\" \"it\" { %s }\n%s", c.body, others))
		if got := r.relation(c.later, c.earlier); got != c.want {
			t.Errorf("%s: %s is %s from %s, want %s", c.body, c.later, got, c.earlier, c.want)
		}
	}
}

func TestListsOnAModuleReachAllWithinIt(t *testing.T) {
	const inner = `module.m["k"].module.inner.thing.t`
	r := load(t, `
		resource "thing" "first" {}
		resource "thing" "source" {}
		resource "thing" "last" {}
		module "m" {
			source = "./outer"
			for_each = ["k"]
			depends_on = [thing.first]
			refresh_on = [thing.source]
			notify = [thing.last]
		}
-- outer/main.hcl --
		module "inner" { source = "../inner" }
-- inner/main.hcl --
		resource "thing" "t" {}`)
	assertEqual(t, r.relation(inner, "thing.first"), "after")
	assertEqual(t, r.relation(inner, "thing.source"), "refreshed")
	assertEqual(t, r.relation("thing.last", inner), "refreshed")
}

func TestOrderPassesABlockWithNoInstances(t *testing.T) {
	r := load(t, `
		resource "thing" "first" {}
		resource "thing" "none" {
			count = 0
			depends_on = [thing.first]
		}
		resource "thing" "last" { refresh_on = [thing.none] }`)
	assertEqual(t, r.relation("thing.last", "thing.first"), "after")
}

func TestWhatFollowsABlockFollowsItsVerify(t *testing.T) {
	r := load(t, `
		resource "thing" "checked" {
			count = 2
			notify = [thing.notified]
			lifecycle { verify = "true" }
		}
		resource "thing" "reader" { text = thing.checked[0].text }
		resource "thing" "notified" {}`)
	assertEqual(t, r.relation("thing.reader", "thing.checked:verify"), "after")
	assertEqual(t, r.relation("thing.notified", "thing.checked:verify"), "after")
	assertEqual(t, r.relation("thing.checked:verify", "thing.checked[1]"), "after")
}

func TestDataIsReadAgainAfterWhatItFollows(t *testing.T) {
	r := load(t, "resource \"thing\" \"t\" {}\ndata \"feed\" \"d\" { text = thing.t.text }")
	assertEqual(t, r.relation("data.feed.d", "thing.t"), "refreshed")
}

func TestAnEdgeBetweenBlocksCostsTheirSum(t *testing.T) {
	const n = 200
	for _, edge := range []string{"depends_on = [thing.a]", "notify = [thing.a]", "text = length(thing.a)", "text = thing.a[each.key].text"} {
		r := load(t, tableOf(n)+`resource "thing" "a" { for_each = local.table }
			resource "thing" "b" {
				for_each = local.table
				`+edge+"\n}")
		if links := len(r.wire().Links); links < n || links > 2*n+2 {
			t.Errorf("%s: %d edges", edge, links)
		}
	}
}
