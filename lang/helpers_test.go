package lang

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/engine/wiring"
)

type inert struct{}

func (inert) CheckApply(context.Context, resource.Run) error { return nil }

type thing struct {
	inert
	Text  string    `tend:"text"`
	Path  string    `tend:"path,path"`
	State string    `tend:"state" default:"on" oneof:"on,off"`
	List  []string  `tend:"list"`
	Any   cty.Value `tend:"any"`
	Rules []rule    `tend:"rule,block"`
}

type rule struct {
	Name  string `tend:"name,required"`
	Ports []port `tend:"port,block"`
}

type port struct {
	Number int `tend:"number,required"`
}

// outputs are those of every kind here.
type outputs struct {
	Out  string   `tend:"out"`
	Keys []string `tend:"keys"`
}

func newThing() resource.Resource { return &thing{} }

var testKinds = []*resource.Kind{
	{Name: "thing", New: newThing, Outputs: outputs{}},
	{Name: "two_words", New: newThing, Outputs: outputs{}},
	{Name: "feed", New: newThing, Outputs: outputs{}, Data: true},
}

func hostFacts(name, os string) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(name), "os": cty.StringVal(os)})
}

// write lays out a txtar archive, whose leading text is main.hcl.
func write(t testing.TB, archive string) (dir string) {
	t.Helper()
	dir, parsed := t.TempDir(), txtar.Parse([]byte(archive))
	if len(parsed.Comment) > 0 {
		parsed.Files = append(parsed.Files, txtar.File{Name: "main.hcl", Data: parsed.Comment})
	}
	for _, file := range parsed.Files {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, file.Data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// loadDir takes var files by their names within dir.
func loadDir(dir string, options Options) (*Program, spec.Diagnostics) {
	options.Kinds = testKinds
	if options.Host == nil {
		options.Host = func() cty.Value { return hostFacts("a", "b") }
	}
	options.VarFiles = slices.Clone(options.VarFiles)
	for i, name := range options.VarFiles {
		options.VarFiles[i] = filepath.Join(dir, name)
	}
	return Load(context.Background(), dir, options)
}

// explain gives each error a line, with its path from dir.
func explain(dir string, diags spec.Diagnostics) string {
	var text strings.Builder
	for _, d := range diags {
		fmt.Fprintf(&text, "%s [%s] %s: %s |%s\n", d.Place, d.Address, d.Summary, d.Detail, d.Excerpt)
	}
	return strings.ReplaceAll(text.String(), dir+"/", "")
}

// refusal returns the errors of a program that must have some.
func refusal(t *testing.T, archive string, options Options) string {
	t.Helper()
	dir := write(t, archive)
	_, diags := loadDir(dir, options)
	if diags == nil {
		t.Fatal("the program was accepted")
	}
	return explain(dir, diags)
}

// A rig is a program, with the graph that an engine would have of it.
type rig struct {
	*Program
	t        testing.TB
	dir      string
	vertices map[string]*spec.Vertex
}

func load(t testing.TB, archive string) *rig {
	t.Helper()
	return loadWith(t, archive, Options{})
}

func loadWith(t testing.TB, archive string, options Options) *rig {
	t.Helper()
	dir := write(t, archive)
	p, diags := loadDir(dir, options)
	if diags != nil {
		t.Fatal(explain(dir, diags))
	}
	return newRig(t, dir, p)
}

func newRig(t testing.TB, dir string, p *Program) *rig {
	r := &rig{Program: p, t: t, dir: dir, vertices: map[string]*spec.Vertex{}}
	for _, v := range p.Graph().Vertices {
		if r.vertices[v.Address] != nil {
			t.Fatalf("two vertices are called %s", v.Address)
		}
		r.vertices[v.Address] = v
	}
	return r
}

func (r *rig) apply(delta spec.Delta) spec.Delta {
	for _, address := range delta.Removed {
		delete(r.vertices, address)
	}
	for _, v := range delta.Changed {
		r.vertices[v.Address] = v
	}
	return delta
}

// produce reports the outputs of a vertex, as the engine does.
func (r *rig) produce(address, out string, keys ...string) spec.Delta {
	r.t.Helper()
	return r.apply(r.Update([]spec.Output{{Address: address, Resource: r.vertex(address).Resource, Values: outputs{out, keys}}}))
}

func (r *rig) vertex(address string) *spec.Vertex {
	r.t.Helper()
	if r.vertices[address] == nil {
		r.t.Fatalf("there is no %s among %v", address, r.instances())
	}
	return r.vertices[address]
}

func (r *rig) thing(address string) *thing {
	r.t.Helper()
	v := r.vertex(address)
	if v.Unknown || v.Err != nil {
		r.t.Fatalf("%s is unknown or failed: %v", address, v.Err)
	}
	return v.Resource.(*thing)
}

// instances returns the addresses of all but joins, in order.
func (r *rig) instances() (addresses []string) {
	for address, v := range r.vertices {
		if !v.IsJoin() {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (r *rig) wire() *wiring.Wiring {
	r.t.Helper()
	var vertices []*spec.Vertex
	for _, v := range r.vertices {
		vertices = append(vertices, v)
	}
	wiring, err := wiring.Wire(vertices)
	if err != nil {
		r.t.Fatal(err)
	}
	return wiring
}

// follows reports whether a vertex comes after one that fits.
func follows(w *wiring.Wiring, address string, fits func(*spec.Vertex) bool) bool {
	return reaches(w, address, fits, func(wiring.Link) bool { return true })
}

func reaches(w *wiring.Wiring, address string, fits func(*spec.Vertex) bool, usable func(wiring.Link) bool) bool {
	seen, queue := map[string]bool{}, []string{address}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, link := range w.Links {
			if from := w.Node(link.From); w.Node(link.To).Address == queue[0] && usable(link) && !seen[from.Address] {
				if fits(from) {
					return true
				}
				seen[from.Address], queue = true, append(queue, from.Address)
			}
		}
	}
	return false
}

func assertEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func assertList(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func assertHolds(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}
