package diagram

import (
	"math"
	"slices"
)

const (
	islandGap = 24
	rowGap    = 6
	// aspect is the width that a picture aims for, in heights.
	aspect = 1.7
)

// island is boxes that arrows connect.
type island struct {
	boxes  []*Box
	arrows []*Arrow
	Size
}

// arrange places siblings, routes their arrows, and returns the room they take.
func arrange(boxes []*Box, arrows []*Arrow) Size {
	if len(arrows) == 0 && !slices.ContainsFunc(boxes, func(b *Box) bool { return b.Height != rowHeight }) {
		return list(boxes)
	}
	islands := findIslands(boxes, arrows)
	var widest, area float64
	for _, i := range islands {
		i.Size = layOut(i.boxes, i.arrows)
		widest, area = max(widest, i.Width), area+(i.Width+islandGap)*(i.Height+islandGap)
	}
	// Those with arrows come first, and the others keep the order of the source.
	slices.SortStableFunc(islands, func(a, b *island) int { return len(b.boxes) - len(a.boxes) })
	var at Point
	var all Size
	for _, i := range islands {
		if at.X > 0 && at.X+i.Width > max(widest, math.Sqrt(area*aspect)) {
			at = Point{0, all.Height + islandGap}
		}
		i.move(at)
		all = Size{max(all.Width, at.X+i.Width), max(all.Height, at.Y+i.Height)}
		at.X += i.Width + islandGap
	}
	return all
}

// list sets rows in columns of one width.
func list(rows []*Box) (all Size) {
	width := alignWidths(rows, 0)
	perColumn := max(Handful+1, int(math.Ceil(math.Sqrt(float64(len(rows))*width/rowHeight))))
	columns := max(1, (len(rows)+perColumn-1)/perColumn)
	perColumn = (len(rows) + columns - 1) / columns
	for i, b := range rows {
		b.Point = Point{float64(i/perColumn) * (width + rowGap), float64(i%perColumn) * (rowHeight + rowGap)}
		all = Size{b.X + width, max(all.Height, b.Y+rowHeight)}
	}
	return all
}

func alignWidths(boxes []*Box, width float64) float64 {
	for _, b := range boxes {
		width = max(width, b.Width)
	}
	for _, b := range boxes {
		b.Width = width
	}
	return width
}

func findIslands(boxes []*Box, arrows []*Arrow) (islands []*island) {
	neighbours := map[*Box][]*Box{}
	for _, a := range arrows {
		neighbours[a.from], neighbours[a.to] = append(neighbours[a.from], a.to), append(neighbours[a.to], a.from)
	}
	home := make(map[*Box]*island, len(boxes))
	for _, b := range boxes {
		if home[b] == nil {
			home[b] = &island{}
			islands = append(islands, home[b])
			for queue := []*Box{b}; len(queue) > 0; queue = queue[1:] {
				for _, next := range neighbours[queue[0]] {
					if home[next] == nil {
						home[next], queue = home[b], append(queue, next)
					}
				}
			}
		}
		home[b].boxes = append(home[b].boxes, b)
	}
	for _, a := range arrows {
		home[a.from].arrows = append(home[a.from].arrows, a)
	}
	return islands
}

func (i *island) move(by Point) {
	for _, b := range i.boxes {
		b.X, b.Y = b.X+by.X, b.Y+by.Y
	}
	for _, a := range i.arrows {
		for n, at := range a.route {
			a.route[n] = Point{at.X + by.X, at.Y + by.Y}
		}
	}
}
