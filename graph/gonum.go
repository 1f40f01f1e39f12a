package graph

import (
	"slices"

	gonum "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/iterator"
	"gonum.org/v1/gonum/graph/simple"
)

// directed shows successor lists to gonum's algorithms. gonum's own graph types
// are maps of maps, at about 700 bytes a node.
type directed [][]ID

var _ gonum.Directed = directed(nil)

func (d directed) Node(id int64) gonum.Node {
	if id < 0 || id >= int64(len(d)) {
		return nil
	}
	return simple.Node(id)
}

func (d directed) Nodes() gonum.Nodes {
	return iterator.NewImplicitNodes(0, len(d), func(id int) gonum.Node { return simple.Node(id) })
}

func (d directed) From(id int64) gonum.Nodes { return nodes(d[id]) }

func (d directed) To(id int64) gonum.Nodes {
	var predecessors []ID
	for from := range d {
		if d.HasEdgeFromTo(int64(from), id) {
			predecessors = append(predecessors, ID(from))
		}
	}
	return nodes(predecessors)
}

func (d directed) HasEdgeFromTo(from, to int64) bool { return slices.Contains(d[from], ID(to)) }

func (d directed) HasEdgeBetween(a, b int64) bool {
	return d.HasEdgeFromTo(a, b) || d.HasEdgeFromTo(b, a)
}

func (d directed) Edge(from, to int64) gonum.Edge {
	if !d.HasEdgeFromTo(from, to) {
		return nil
	}
	return simple.Edge{F: simple.Node(from), T: simple.Node(to)}
}

func nodes(ids []ID) gonum.Nodes {
	list := make([]gonum.Node, len(ids))
	for i, id := range ids {
		list[i] = simple.Node(id)
	}
	return iterator.NewOrderedNodes(list)
}
