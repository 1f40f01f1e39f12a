package diagram

import (
	"bufio"
	"fmt"
	"html"
	"io"
)

const svgHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f">
<style>
text { font: 13px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace; fill: #1c2430 }
.kind, .note, .pill text, .rest text { fill: #5d6878 }
.kind { font-size: 11px }
.note { text-anchor: end }
rect { fill: #fff; stroke: #b4bdca }
.frame rect { fill: #5d6878; fill-opacity: .06 }
.stack rect { stroke-width: 2.5 }
.pill rect, .rest rect { stroke-dasharray: 3 3 }
.arrow { fill: none; stroke: #7d8899; stroke-width: 1.3; marker-end: url(#head) }
.automatic { stroke-dasharray: 4 4 }
.refresh { stroke: #6d4fd6; stroke-width: 2.2; marker-end: url(#refresh-head) }
</style>
<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z" fill="#7d8899"/></marker>
<marker id="refresh-head" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="10" markerHeight="10" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L8 4L0 8z" fill="#6d4fd6"/></marker>
<path d="M0 0H%.0[1]fV%.0[2]fH0z" fill="#fff"/>
`

// WriteSVG writes the picture as an image that needs nothing else.
func (p *Picture) WriteSVG(w io.Writer) error {
	out := bufio.NewWriter(w)
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) } // Flush tells
	printf(svgHead, p.Width, p.Height)
	text := func(class string, x, y float64, text string) {
		if text != "" {
			printf(`<text class="%s" x="%.0f" y="%.0f">%s</text>`, class, x, y, html.EscapeString(text))
		}
	}
	for _, b := range p.Boxes {
		printf(`<g class="%s" transform="translate(%.0f %.0f)"><rect width="%.0f" height="%.0f" rx="7"/>`, b.Shape, b.X, b.Y, b.Width, b.Height)
		if b.Height == rowHeight {
			text("label", 10, 18, b.Label)
		} else {
			text("kind", 14, 18, b.Kind)
			text("label", 14, 36, b.Label)
			text("note", b.Width-14, 36, b.Note)
		}
		printf("</g>\n")
	}
	for _, a := range p.Arrows {
		class := "arrow"
		if a.Refresh {
			class += " refresh"
		} else if a.Automatic {
			class += " automatic"
		}
		printf("<path class=\"%s\" d=\"%s\"/>\n", class, a.Path)
	}
	printf("</svg>\n")
	return out.Flush()
}
