package source

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A longTemplate is a heredoc or template of many lines. hclsyntax joins lines
// in quadratic time, so it is given the text in pieces.
type longTemplate struct {
	open       int    // offset of the "<<"
	start, end int    // of the text
	marker     []byte // nil unless it is a heredoc
	cuts       []int  // line starts outside any directive
}

// maskOpen and maskClose enclose what stands in for a heredoc's text while the
// code around it is parsed.
const maskOpen, maskClose = "${0/*", "*/}\n"

func (t longTemplate) worthCutting(text []byte) bool {
	if len(t.cuts) < 2 {
		return false
	}
	body := text[t.start:t.end]
	fitsMask := len(body)-bytes.Count(body, newline) >= len(maskOpen+maskClose)
	// The lexer gives up at a lone CR, which a later piece would not know.
	return fitsMask && loneCR(body) < 0 && !stripsBefore(body)
}

// mask overwrites body with one interpolation of as many bytes and lines, so
// that what follows keeps its position.
func mask(body []byte) {
	lines := bytes.Count(body, newline) - 1
	padding := len(body) - lines - len(maskOpen+maskClose)
	copy(body, maskOpen+strings.Repeat("\n", lines)+strings.Repeat(" ", padding)+maskClose)
}

// parse returns the template's parts. Its text starts on the given line.
func (t longTemplate) parse(name string, text []byte, line int) ([]hclsyntax.Expression, hcl.Diagnostics) {
	indent := 0
	if t.marker != nil && hasPrefix(text[t.open:], "<<-") {
		indent = firstIndent(text[t.start:t.end])
	}
	for {
		parts, least, diags := t.parsePieces(name, text, line, indent)
		if least == indent || diags.HasErrors() {
			return parts, diags
		}
		indent = least
	}
}

// firstIndent is the width of the first line's indentation, or more.
func firstIndent(body []byte) int {
	blank := body[:len(body)-len(bytes.TrimLeftFunc(body, unicode.IsSpace))]
	return len(blank) - (bytes.LastIndexByte(blank, '\n') + 1)
}

// parsePieces leads each piece with a made-up line of the given indentation.
// A "<<-" heredoc strips the least indentation of all its lines, so that line
// both caps what a piece strips and shows whether it stripped less.
func (t longTemplate) parsePieces(name string, text []byte, line, indent int) (parts []hclsyntax.Expression, least int, diags hcl.Diagnostics) {
	least = indent
	start := t.start
	for _, end := range append(slices.Clip(t.cuts), t.end) {
		at := hcl.Pos{Line: line, Column: 1, Byte: start}
		piece, pieceDiags := t.parsePiece(name, text, at, end, indent)
		if pieceDiags.HasErrors() {
			return nil, least, pieceDiags
		}
		first := piece[0].(*hclsyntax.LiteralValueExpr)
		kept, rest, _ := strings.Cut(first.Val.AsString(), madeUpLine)
		least = min(least, indent-len(kept))
		first.Val, first.SrcRange.Start = cty.StringVal(rest), at
		parts = append(parts, piece...)
		line += bytes.Count(text[start:end], newline)
		start = end
	}
	return parts, least, nil
}

const madeUpLine = "x\n"

func (t longTemplate) parsePiece(name string, text []byte, at hcl.Pos, end, indent int) ([]hclsyntax.Expression, hcl.Diagnostics) {
	parse, lead, tail := hclsyntax.ParseTemplate, []byte(strings.Repeat(" ", indent)+madeUpLine), []byte(nil)
	if t.marker != nil {
		parse, lead, tail = hclsyntax.ParseExpression, slices.Concat(text[t.open:t.start], lead), slices.Concat(t.marker, newline)
	}
	start := hcl.Pos{Line: at.Line - bytes.Count(lead, newline), Column: 1, Byte: at.Byte - len(lead)}
	expr, diags := parse(slices.Concat(lead, text[at.Byte:end], tail), name, start)
	if diags.HasErrors() {
		return nil, diags
	}
	return expr.(*hclsyntax.TemplateExpr).Parts, nil
}
