package source

import (
	"bytes"
	"fmt"
	"unicode"
)

var endsPlainText = [256]bool{'$': true, '%': true, '\n': true, '"': true, '\\': true}

// scanText consumes the text of a string, heredoc or template, up to and
// including the next character that means something.
func (s *scanner) scanText() {
	s.pos += span(s.text[s.pos:], func(c byte) bool { return !endsPlainText[c] })
	if s.pos == len(s.text) {
		return
	}
	switch c, quoted := s.text[s.pos], s.top().kind == inQuotes; {
	case c == '$', c == '%':
		s.scanSequence(c)
	case c == '\n' && quoted:
		start := s.top().start
		s.stop(start, start+1, "Unclosed string", unclosedString(s.text[start:s.pos]))
	case c == '\n':
		s.pos++
		s.countFragment()
		s.startLine()
	case c == '"' && quoted:
		s.pos++
		s.pop()
		s.afterName = true
	case c == '\\' && quoted && !s.at("\\\n"):
		s.pos = min(s.pos+2, len(s.text))
	default:
		s.pos++
	}
}

func (s *scanner) scanSequence(sigil byte) {
	start := s.pos
	s.pos++
	switch {
	case s.at(string([]byte{sigil, '{'})): // an escape
		s.pos += 2
		s.countFragment()
	case !s.at("{"):
		s.countFragment()
	case sigil == '$' && s.reportShellSyntax(start):
	default:
		s.pos++
		if s.at("~") {
			s.pos++
		}
		kind := inInterpolation
		if sigil == '%' {
			kind = inDirective
		}
		s.push(kind, start)
		s.afterName = false
	}
}

func (s *scanner) countFragment() {
	f := s.top()
	f.fragments++
	if f.fragments > MaxFragments && !s.mayBeData {
		s.refuse(problem{f.start, f.start + 1, "Text too long", fmt.Sprintf(
			`A quoted string, or the inside of an if or for directive, may have at most %d lines, "$" and "%%". Put the text in a file, and read it with the function file.`, MaxFragments)})
	}
}

// reportShellSyntax lets the scan go on as if the mistake were mended, because
// a script seldom has only one.
func (s *scanner) reportShellSyntax(start int) bool {
	if s.mayBeData {
		return false
	}
	length := shellExpansion(s.text[start:])
	if length == 0 {
		return false
	}
	s.problems = append(s.problems, problem{start, start + length, "Shell syntax in a template", shellAdvice})
	s.stopped = len(s.problems) == maxErrors
	return true
}

// startLine is called at the start of each line of a heredoc or template.
func (s *scanner) startLine() {
	f := s.top()
	if f.kind == inHeredoc {
		line := firstLine(s.text[s.pos:])
		if end := s.pos + len(line); end < len(s.text) && bytes.Equal(bytes.TrimSpace(line), f.marker) {
			s.endTemplate(s.pos)
			s.pos = end
			s.pop()
			return
		}
	}
	if s.texts > 1 {
		return
	}
	s.lines++
	if s.lines >= s.pieceLines && f.directives == 0 && canCut(s.text, s.pos) {
		s.outermost.cuts, s.lines, f.fragments = append(s.outermost.cuts, s.pos), 0, 0
	}
}

func (s *scanner) endTemplate(end int) {
	if s.texts > 1 {
		return
	}
	s.outermost.end, s.outermost.marker = end, s.top().marker
	if s.outermost.worthCutting(s.text) {
		s.long = append(s.long, s.outermost)
	}
}

// canCut reports whether no "~" strips the line end just before offset.
func canCut(text []byte, offset int) bool {
	if offset == len(text) || stripsBefore(text[offset:]) {
		return false
	}
	line := bytes.TrimRightFunc(text[:offset-1], func(r rune) bool { return r != '\n' && unicode.IsSpace(r) })
	return !bytes.HasSuffix(line, []byte("~}"))
}

func stripsBefore(text []byte) bool { return hasPrefix(text, "${~") || hasPrefix(text, "%{~") }
