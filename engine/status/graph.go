package status

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/engine/wiring"
	"github.com/tend/tend/graph"
)

// Graph works out the edges anew, so it is worth keeping until its version moves.
func (p *Program) Graph() Graph {
	_, version := p.Versions()
	g := GraphOf(p.program.Wiring())
	g.Version = version
	return g
}

// GraphOf returns the shape of a program that need not be running.
func GraphOf(w *wiring.Wiring) (g Graph) {
	g.Vertices, g.Edges = make([]Vertex, w.Len()), make([]Edge, len(w.Links))
	for id := range graph.ID(w.Len()) {
		g.Vertices[id] = vertexOf(w.Node(id))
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

func vertexOf(v *spec.Vertex) Vertex {
	parts := addressParts().FindStringSubmatch(v.Address)
	return Vertex{Address: v.Address, Kind: kindOf(v), Join: v.IsJoin(), Block: parts[1], Module: parts[2], File: v.Place.File, Line: v.Place.Line}
}

// IsData reports whether the target is a data source, in whatever module.
func (t Target) IsData() bool {
	module := addressParts().FindStringSubmatch(t.Address)[2]
	return strings.HasPrefix(strings.TrimPrefix(t.Address, module+"."), "data.")
}

func kindOf(v *spec.Vertex) string {
	if v.Kind == nil {
		return ""
	}
	return v.Kind.ID()
}
