package status

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/engine/wiring"
	"github.com/tend/tend/graph"
)

// GraphOf returns the shape of a program that need not be running.
func GraphOf(w *wiring.Wiring) (g Graph) {
	g.Vertices, g.Edges = make([]Vertex, w.Len()), make([]Edge, len(w.Links))
	for id := range graph.ID(w.Len()) {
		g.Vertices[id] = Vertex{w.Node(id).Address, w.Node(id).IsJoin()}
	}
	for i, link := range w.Links {
		g.Edges[i] = Edge{int(link.From), int(link.To), link.Refresh, link.Automatic}
	}
	return g
}

var addressParts = sync.OnceValue(func() *regexp.Regexp {
	const key = `(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?`
	return regexp.MustCompile(`^((?:(module\.[^.\[:]+` + key + `(?:\.module\.[^.\[:]+` + key + `)*)\.)?[^\[:]*)`)
})

// blockOf returns an address without its last key, and the module instance that holds it.
func blockOf(address string) (block, module string) {
	parts := addressParts().FindStringSubmatch(address)
	return parts[1], parts[2]
}

// IsData reports whether the target is a data source, in whatever module.
func (t Target) IsData() bool {
	_, module := blockOf(t.Address)
	return strings.HasPrefix(strings.TrimPrefix(t.Address, module+"."), "data.")
}

func kindOf(v *spec.Vertex) string {
	if v.Kind == nil {
		return ""
	}
	return v.Kind.ID()
}
