package lang

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// letters are the only texts in play, so that keys often match and values repeat.
var letters = []string{"a", "b", "c"}

const deepestModule = 2

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomProgram returns an archive. It has no cycle: a declaration refers only to
// earlier ones, and notifies only later ones.
func randomProgram(r *rand.Rand) string {
	var archive strings.Builder
	writeRandomModule(r, &archive, "", 0)
	return archive.String()
}

type randomDecl struct {
	// kind is the start of a reference, and repeat "count", "for_each" or empty.
	kind, label, repeat string
	when                bool
}

func (d randomDecl) name() string  { return d.kind + "." + d.label }
func (d randomDecl) isBlock() bool { return d.kind != "var" && d.kind != "local" }

// randomModule writes the expressions of one declaration at a time.
type randomModule struct {
	*rand.Rand
	earlier, later []randomDecl
	// repeat is that of the block whose body is being written.
	repeat string
}

func writeRandomModule(r *rand.Rand, archive *strings.Builder, dir string, depth int) {
	decls := []randomDecl{{kind: "var", label: "x"}, {kind: "var", label: "y"}, {kind: "data.feed", label: "first"}}
	kinds := []string{"local", "local", "thing", "thing", "thing", "data.feed", "module", "module"}
	if depth == deepestModule {
		kinds = kinds[:6]
	}
	for i := range 2 + r.IntN(6-depth) {
		d := randomDecl{kind: pick(r, kinds...), label: fmt.Sprint("n", i)}
		if d.isBlock() {
			d.repeat, d.when = pick(r, "", "", "count", "for_each"), r.IntN(4) == 0
		}
		decls = append(decls, d)
	}
	fmt.Fprintf(archive, "-- %smain.hcl --\n", dir)
	for i, d := range decls {
		archive.WriteString((&randomModule{Rand: r, earlier: decls[:i], later: decls[i+1:]}).declare(d))
	}
	for _, output := range []string{"out", "text"} {
		fmt.Fprintf(archive, "output %q { value = %s }\n", output, (&randomModule{Rand: r, earlier: decls}).text(1))
	}
	for _, d := range decls {
		if d.kind == "module" {
			writeRandomModule(r, archive, dir+d.label+"/", depth+1)
		}
	}
}

func (m *randomModule) declare(d randomDecl) string {
	switch d.kind {
	case "var":
		return fmt.Sprintf("variable %q {\ndefault = \"a\"\n%s}\n", d.label, m.sometimes(8,
			fmt.Sprintf("validation {\ncondition = var.%s != \"c\"\nerror_message = \"not c\"\n}\n", d.label)))
	case "local":
		return fmt.Sprintf("locals { %s = %s }\n", d.label, m.text(2))
	case "module":
		return fmt.Sprintf("module %q {\nsource = \"./%[1]s\"\n%sx = %s\ny = %s\n}\n", d.label, m.meta(d), m.text(1), m.text(0))
	case "thing":
		return fmt.Sprintf("resource \"thing\" %q {\n%stext = %s\n%s}\n", d.label, m.meta(d), m.text(2), m.lifecycle())
	}
	return fmt.Sprintf("data \"feed\" %q {\n%stext = %s\n%s}\n", d.label, m.meta(d), m.text(0), m.sometimes(10, "sensitive = true\n"))
}

func (m *randomModule) sometimes(oneIn int, text string) string {
	if m.IntN(oneIn) == 0 {
		return text
	}
	return ""
}

func (m *randomModule) meta(d randomDecl) (text string) {
	switch d.repeat {
	case "count":
		text = fmt.Sprintf("count = length(%s)\n", m.keys())
	case "for_each":
		text = "for_each = " + pick(m.Rand, m.keys(), fmt.Sprintf("{ a = %s, b = %s }", m.text(0), m.text(0))) + "\n"
	}
	m.repeat = d.repeat
	if d.when {
		text += "when = " + m.condition() + "\n"
	}
	return text + m.list("depends_on", m.earlier) + m.list("refresh_on", m.earlier) + m.list("notify", m.later)
}

func (m *randomModule) list(name string, decls []randomDecl) string {
	if len(decls) == 0 || m.IntN(3) > 0 {
		return ""
	}
	d := pick(m.Rand, decls...)
	if !d.isBlock() {
		return ""
	}
	return fmt.Sprintf("%s = [%s%s]\n", name, d.name(), m.sometimes(2, m.key(d)))
}

func (m *randomModule) lifecycle() string {
	precondition := fmt.Sprintf("precondition {\ncondition = %s\nerror_message = \"no\"\n}\n", m.condition())
	return m.sometimes(2, "lifecycle {\n"+m.sometimes(2, "verify = \"true\"\n")+m.sometimes(2, precondition)+m.sometimes(3, "noop = "+m.condition()+"\n")+"}\n")
}

func (m *randomModule) condition() string {
	return fmt.Sprintf("%s != %q", m.text(0), pick(m.Rand, letters...))
}

func (m *randomModule) keys() string {
	return pick(m.Rand, "data.feed.first.keys", `["a", "b"]`, fmt.Sprintf(`["a", %s]`, m.text(0)))
}

// key picks an instance of a block, if it has many.
func (m *randomModule) key(d randomDecl) string {
	switch d.repeat {
	case "count":
		return pick(m.Rand, "[0]", fmt.Sprintf(`[%s == "a" ? 0 : 1]`, m.text(0)))
	case "for_each":
		return pick(m.Rand, `["a"]`, "["+m.text(0)+"]")
	}
	return ""
}

func (m *randomModule) text(depth int) string {
	switch choice := m.IntN(12); {
	case depth > 0 && choice == 0:
		return fmt.Sprintf(`{ a = "b", b = "a" }[%s]`, m.text(depth-1)) // an error for "c"
	case depth > 0 && choice <= 2:
		return fmt.Sprintf("(%s ? %s : %s)", m.condition(), m.text(depth-1), m.text(depth-1))
	case choice == 3:
		return pick(m.Rand, "host.name", "host.os", `["a", "b"][splay(2)]`, `"a"`)
	case choice <= 6 && m.repeat == "for_each":
		return pick(m.Rand, "each.key", "each.value")
	case choice <= 6 && m.repeat == "count":
		return `["a", "b", "c"][count.index % 3]`
	}
	return m.reference(pick(m.Rand, m.earlier...))
}

func (m *randomModule) reference(d randomDecl) string {
	if !d.isBlock() {
		return d.name()
	}
	attribute := pick(m.Rand, "out", "out", "text")
	reference := d.name()
	switch {
	case d.repeat == "" && !d.when:
		return reference + "." + attribute
	case d.repeat != "" && m.IntN(3) == 0:
		reference = fmt.Sprintf("[for i in %s : i.%s][0]", reference, attribute)
	default:
		// Only what comes earlier still, or keys would nest for ever.
		narrower := *m
		narrower.earlier = m.earlier[:3]
		reference += narrower.key(d) + "." + attribute
	}
	if m.IntN(10) == 0 {
		return reference
	}
	return fmt.Sprintf(`try(%s, "b")`, reference)
}
