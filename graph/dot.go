package graph

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Style tells [Graph.WriteDOT] how to draw. Attributes are DOT text, such as
// `shape=box`, and may be empty.
type Style[T any] struct {
	Name func(T) string
	Node func(T) (attributes string)
	Edge func(Edge) (attributes string)
}

// WriteDOT writes the graph in Graphviz's language, each edge once.
func (g *Graph[T]) WriteDOT(w io.Writer, style Style[T]) error {
	out := bufio.NewWriter(w)
	statement := func(subject, attributes string) {
		if attributes != "" {
			attributes = " [" + attributes + "]"
		}
		_, _ = fmt.Fprintf(out, "  %s%s;\n", subject, attributes) // Flush reports it
	}
	name := func(id ID) string { return `"` + dotEscaper.Replace(style.Name(g.nodes[id])) + `"` }

	_, _ = out.WriteString("digraph {\n  rankdir=LR;\n")
	for id, node := range g.nodes {
		statement(name(ID(id)), style.Node(node))
	}
	drawn := map[Edge]bool{}
	for from, successors := range g.out {
		for _, to := range successors {
			if edge := (Edge{ID(from), to}); !drawn[edge] {
				drawn[edge] = true
				statement(name(edge.From)+" -> "+name(to), style.Edge(edge))
			}
		}
	}
	_, _ = out.WriteString("}\n")
	return out.Flush()
}

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
