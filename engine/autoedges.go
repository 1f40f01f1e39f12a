package engine

import (
	"slices"

	"github.com/tend/tend/graph"
)

// automaticLinks returns the edges that follow from claims, the most needed first.
func (w *Wiring) automaticLinks() []Link {
	var links []Link
	for id := range graph.ID(w.Len()) {
		if w.Node(id).autoEdges() {
			links = w.appendNeeded(links, id)
		}
	}
	links = slices.Concat(links, w.linksFromFillers(), w.linksFromWriters(), w.readingLinks())
	return append(links, w.linksFromGates(links)...)
}

// linksFromGates keeps what follows a block from building on a change that may be undone.
func (w *Wiring) linksFromGates(links []Link) (more []Link) {
	var gates map[string]graph.ID
	for _, link := range links {
		from := w.Node(link.From)
		if from.Gate == "" || from.Gate == w.Node(link.To).Gate {
			continue
		}
		if gates == nil {
			gates = map[string]graph.ID{}
			for id := range graph.ID(w.Len()) {
				if w.Node(id).isGate() {
					gates[w.Node(id).Address] = id
				}
			}
		}
		if gate, ok := gates[from.Gate]; ok {
			more = append(more, automatic(gate, link.To))
		}
	}
	return more
}

func automatic(from, to graph.ID) Link {
	return Link{Edge: graph.Edge{From: from, To: to}, Automatic: true}
}

// resolved returns a path as it really leads, and the links on the way.
func (w *Wiring) resolved(thing Thing) (real Thing, links []string) {
	if w.resolver == nil || !thing.IsPath() {
		return thing, nil
	}
	way := w.resolver.follow(thing.Name)
	return Path(way.real), way.links
}

func (w *Wiring) appendNeeded(links []Link, id graph.ID) []Link {
	for _, need := range w.claims[id].Needs {
		real, onTheWay := w.resolved(need)
		for _, link := range onTheWay {
			links = w.appendFromOwners(links, Path(link), id)
		}
		links = w.appendFromOwners(links, real, id)
	}
	if s := w.sets[id]; s.real != s.written {
		dir, _ := Path(s.real).parent()
		links = w.appendFromOwners(links, dir, id)
		if !slices.ContainsFunc(s.all[:s.owned], Claim.IsPath) {
			links = w.appendFromOwners(links, Path(s.real), id)
		}
	}
	return links
}

// appendFromOwners orders a vertex against the owners of the nearest owned thing. Of
// several that claim the same, the one next to it in the program will do.
func (w *Wiring) appendFromOwners(links []Link, thing Thing, id graph.ID) []Link {
	thing, ok := w.holdings.nearestOwned(thing)
	if !ok {
		return links
	}
	all, address := w.holdings[thing], w.Node(id).Address
	nearest, closeness := all[0], -1
	for _, h := range all {
		if shared := commonPrefix(address, w.Node(h.id).Address); h.owner && shared > closeness {
			nearest, closeness = h, shared
		}
	}
	for _, h := range all {
		switch {
		case !h.owner || h.id == id || !w.reversed && h.id != nearest.id && slices.Equal(h.claims, nearest.claims):
		case w.claims[h.id].Removes:
			links = append(links, automatic(id, h.id))
		default:
			links = append(links, automatic(h.id, id))
		}
	}
	return links
}

func commonPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func (w *Wiring) linksFromFillers() (links []Link) {
	fillers := map[Thing][]graph.ID{}
	for id, s := range w.sets {
		for _, claim := range s.all {
			if claim.Part == PartTree {
				fillers[claim.Thing] = append(fillers[claim.Thing], graph.ID(id))
			}
		}
	}
	for id := graph.ID(0); len(fillers) > 0 && int(id) < w.Len(); id++ {
		var found []graph.ID
		for _, thing := range w.placesOf(id) {
			for more := w.Node(id).autoEdges(); more; thing, more = thing.parent() {
				found = append(found, fillers[thing]...)
			}
		}
		slices.Sort(found)
		for _, filler := range slices.Compact(found) {
			if filler != id {
				links = append(links, automatic(filler, id))
			}
		}
	}
	return links
}

// placesOf returns the real paths that a vertex claims or needs, and the links on the way.
func (w *Wiring) placesOf(id graph.ID) []Thing {
	places := []Thing{Path(w.sets[id].real)}
	for _, need := range w.claims[id].Needs {
		real, links := w.resolved(need)
		places = append(places, real)
		for _, link := range links {
			places = append(places, Path(link))
		}
	}
	return places
}

// linksFromWriters puts whoever has a file's content before its other owners, so that
// none of those makes it empty first.
func (w *Wiring) linksFromWriters() (links []Link) {
	for id := range graph.ID(w.Len()) {
		s := w.sets[id]
		if _, writes := wantOf(s.all[:s.owned], PartContent); !writes && !w.Node(id).Unknown {
			continue
		}
		for _, other := range w.holdings[Path(s.real)] {
			if _, writes := wantOf(other.claims, PartContent); !writes && other.owner && other.id != id && w.Node(other.id).autoEdges() {
				links = append(links, automatic(id, other.id))
			}
		}
	}
	return links
}

// readingLinks returns the automatic edges that [Claims.Reads] asks for.
func (w *Wiring) readingLinks() (links []Link) {
	readers := map[Thing][]graph.ID{}
	for id := range graph.ID(w.Len()) {
		for _, dir := range w.claims[id].Reads {
			if real, _ := w.resolved(dir); w.Node(id).autoEdges() {
				readers[real] = append(readers[real], id)
			}
		}
	}
	for id := graph.ID(0); len(readers) > 0 && int(id) < w.Len(); id++ {
		dir, _ := Path(w.sets[id].real).parent()
		for _, reader := range readers[dir] {
			if reader != id {
				links = append(links, automatic(id, reader))
			}
		}
	}
	return links
}
