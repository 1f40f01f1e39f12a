package diagram

import (
	"cmp"
	"math"
	"slices"

	"github.com/tend/tend/graph"
)

const (
	layerGap = 56
	boxGap   = 18
	sweeps   = 8
	// longestDetour is how many layers an arrow is led around, which bounds the work.
	longestDetour = 24
)

// slot is the room in a layer for a box, or for an arrow that passes.
type slot struct {
	box           *Box
	layer         int
	height        float64
	middle        float64
	before, after []*slot
}

// layOut is Sugiyama's method: give each box a layer, order each layer so that few
// arrows cross, and move each box towards its neighbours.
func layOut(boxes []*Box, arrows []*Arrow) Size {
	slots, layers := assignLayers(boxes, arrows)
	chains := make([][]*slot, len(arrows))
	for i, a := range arrows {
		chains[i] = thread(slots[a.from], slots[a.to], layers)
	}
	for _, layer := range layers {
		spread(layer, make([]float64, len(layer)))
	}
	for i := range sweeps {
		sweep(layers, i%2 == 0, i < sweeps-2)
	}
	size, edges := fix(layers)
	for i, a := range arrows {
		a.route = route(chains[i], edges)
		if chains[i][0].box != a.from {
			slices.Reverse(a.route)
		}
	}
	return size
}

// assignLayers puts each box as late as what follows it allows, or else as early as
// it can be. Folding can make cycles: an arrow that would close one points back.
func assignLayers(boxes []*Box, arrows []*Arrow) (map[*Box]*slot, [][]*slot) {
	slots, ids := make(map[*Box]*slot, len(boxes)), make(map[*Box]graph.ID, len(boxes))
	g := &graph.Graph[*slot]{}
	for _, b := range boxes {
		slots[b] = &slot{box: b, height: b.Height}
		ids[b] = g.Add(slots[b])
	}
	edges := make([]graph.Edge, len(arrows))
	for i, a := range arrows {
		edges[i] = graph.Edge{From: ids[a.from], To: ids[a.to]}
	}
	g.LinkAcyclic(edges)
	order, _ := g.Order()
	last := 0
	for _, id := range order {
		for _, next := range g.Successors(id) {
			g.Node(next).layer = max(g.Node(next).layer, g.Node(id).layer+1)
		}
		last = max(last, g.Node(id).layer)
	}
	for _, id := range slices.Backward(order) {
		if next := g.Successors(id); len(next) > 0 {
			soonest := slices.MinFunc(next, func(a, b graph.ID) int { return g.Node(a).layer - g.Node(b).layer })
			g.Node(id).layer = g.Node(soonest).layer - 1
		}
	}
	layers := make([][]*slot, last+1)
	for _, b := range boxes {
		layers[slots[b].layer] = append(layers[slots[b].layer], slots[b])
	}
	return slots, layers
}

// thread gives an arrow a slot in each layer that it passes, from left to right.
func thread(from, to *slot, layers [][]*slot) []*slot {
	if from.layer > to.layer {
		from, to = to, from
	}
	chain := []*slot{from}
	for layer := from.layer + 1; layer < to.layer && to.layer-from.layer <= longestDetour; layer++ {
		passage := &slot{layer: layer}
		layers[layer], chain = append(layers[layer], passage), append(chain, passage)
	}
	chain = append(chain, to)
	for i, s := range chain[1:] {
		s.before, chain[i].after = append(s.before, chain[i]), append(chain[i].after, s)
	}
	return chain
}

// sweep moves each layer's slots towards their neighbours in the layers it has passed.
func sweep(layers [][]*slot, rightwards, reorder bool) {
	for i := range layers {
		layer, neighbours := layers[i], func(s *slot) []*slot { return s.before }
		if !rightwards {
			layer, neighbours = layers[len(layers)-1-i], func(s *slot) []*slot { return s.after }
		}
		for _, s := range layer {
			if near := neighbours(s); len(near) > 0 {
				s.middle = 0
				for _, n := range near {
					s.middle += n.middle / float64(len(near))
				}
			}
		}
		if reorder {
			slices.SortStableFunc(layer, func(a, b *slot) int { return cmp.Compare(a.middle, b.middle) })
		}
		wishes := make([]float64, len(layer))
		for n, s := range layer {
			wishes[n] = s.middle
		}
		spread(layer, wishes)
	}
}

// spread puts the slots, in order and apart, as near to their wishes as can be. Those
// that would overlap form a run, which stands at the mean of what its members wish.
func spread(layer []*slot, wishes []float64) {
	type run struct{ sum, count float64 }
	var runs []run
	offsets := make([]float64, len(layer))
	for i, s := range layer {
		if i > 0 {
			offsets[i] = offsets[i-1] + (layer[i-1].height+s.height)/2 + boxGap
		}
		r := run{wishes[i] - offsets[i], 1}
		for n := len(runs) - 1; n >= 0 && runs[n].sum/runs[n].count > r.sum/r.count; n-- {
			r, runs = run{r.sum + runs[n].sum, r.count + runs[n].count}, runs[:n]
		}
		runs = append(runs, r)
	}
	i := 0
	for _, r := range runs {
		for range int(r.count) {
			layer[i].middle = r.sum/r.count + offsets[i]
			i++
		}
	}
}

// fix gives the boxes their places, and returns where each layer begins and ends.
func fix(layers [][]*slot) (size Size, edges [][2]float64) {
	top := math.Inf(1)
	for _, layer := range layers {
		top = min(top, layer[0].middle-layer[0].height/2)
	}
	left := 0.0
	for _, layer := range layers {
		size.Width = left
		alignWidths(cardsIn(layer), 0)
		for _, s := range layer {
			s.middle -= top
			size.Height = max(size.Height, s.middle+s.height/2)
			if s.box != nil {
				s.box.Point = Point{left, s.middle - s.height/2}
				size.Width = max(size.Width, left+s.box.Width)
			}
		}
		edges, left = append(edges, [2]float64{left, size.Width}), size.Width+layerGap
	}
	return size, edges
}

func cardsIn(layer []*slot) (cards []*Box) {
	for _, s := range layer {
		if s.box != nil && (s.box.Shape == Card || s.box.Shape == Stack) {
			cards = append(cards, s.box)
		}
	}
	return cards
}

// route bends only between layers, where there are no boxes.
func route(chain []*slot, edges [][2]float64) []Point {
	first, last := chain[0], chain[len(chain)-1]
	points := []Point{{first.box.X + first.box.Width, first.middle}}
	for i, s := range chain[:len(chain)-1] {
		if i > 0 {
			points = append(points, Point{edges[s.layer][0], s.middle})
		}
		points = append(points, Point{edges[s.layer][1], s.middle})
	}
	return slices.Compact(append(points, Point{last.box.X, last.middle}))
}
