package engine

import "github.com/tend/tend/graph"

// readingLinks returns the automatic edges that [Claims.Reads] asks for.
func (w *Wiring) readingLinks() (links []Link) {
	readers := map[Thing][]graph.ID{}
	for id := range graph.ID(w.Len()) {
		for _, dir := range w.claims[id].Reads {
			if w.Node(id).autoEdges() {
				readers[dir] = append(readers[dir], id)
			}
		}
	}
	for id := graph.ID(0); len(readers) > 0 && int(id) < w.Len(); id++ {
		for _, entry := range w.claims[id].Owns {
			dir, _ := entry.parent()
			for _, reader := range readers[dir] {
				if reader != id {
					links = append(links, Link{Edge: graph.Edge{From: id, To: reader}, Automatic: true})
				}
			}
		}
	}
	return links
}
