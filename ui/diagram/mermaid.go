package diagram

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// WriteMermaid writes the boxes and arrows as a flowchart, which Mermaid lays out itself.
func (p *Picture) WriteMermaid(w io.Writer) error {
	var out strings.Builder
	out.WriteString("flowchart LR\n")
	for next := 0; next < len(p.Boxes); {
		next = p.writeMermaidBox(&out, next, "  ")
	}
	for _, a := range p.Arrows {
		line := "-->"
		if a.Refresh {
			line = "== refresh ==>"
		} else if a.Automatic {
			line = "-.->"
		}
		fmt.Fprintf(&out, "  n%d %s n%d\n", a.From, line, a.To)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// writeMermaidBox returns the index of the first box after this one and those in it.
func (p *Picture) writeMermaidBox(out *strings.Builder, index int, indent string) int {
	b, next := p.Boxes[index], index+1
	name := b.Label
	if b.Shape != Pill && b.Shape != Rest && b.Parts[0].Kind != "" {
		name = b.Kind + "." + name
	}
	name = mermaidText(name)
	switch b.Shape {
	case Frame:
		fmt.Fprintf(out, "%ssubgraph n%d [\"%s\"]\n", indent, index, name)
		for range b.inner {
			next = p.writeMermaidBox(out, next, indent+"  ")
		}
		fmt.Fprintf(out, "%send\n", indent)
	case Stack:
		fmt.Fprintf(out, "%sn%d[[\"%s (%s)\"]]\n", indent, index, name, b.Note)
	case Pill, Rest:
		fmt.Fprintf(out, "%sn%d([\"%s\"])\n", indent, index, name)
	default:
		fmt.Fprintf(out, "%sn%d[\"%s\"]\n", indent, index, name)
	}
	return next
}

// mermaidText writes by number whatever could be taken for syntax, Markdown or HTML.
func mermaidText(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ._-/,", r) {
			safe.WriteRune(r)
		} else {
			fmt.Fprintf(&safe, "#%d;", r)
		}
	}
	if safe.Len() == 0 {
		return " "
	}
	return safe.String()
}
