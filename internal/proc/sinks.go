package proc

import (
	"bytes"
	"strings"
)

// headBuffer keeps the first OutputLimit bytes written to it.
type headBuffer struct {
	kept      []byte
	truncated bool
}

func (b *headBuffer) Write(p []byte) (int, error) {
	b.add(p)
	return len(p), nil
}

func (b *headBuffer) add(p []byte) {
	room := OutputLimit - len(b.kept)
	if len(p) > room {
		p, b.truncated = p[:room], true
	}
	b.kept = append(b.kept, p...)
}

const tailLimit = 2048

// tailBuffer keeps the last tailLimit bytes written to it.
type tailBuffer struct{ kept []byte }

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.kept = append(b.kept, p...)
	if excess := len(b.kept) - tailLimit; excess > 0 {
		b.kept = append(b.kept[:0], b.kept[excess:]...)
	}
	return len(p), nil
}

// lineWriter emits each line written to it, cut to OutputLimit.
type lineWriter struct {
	emit    func(string)
	partial headBuffer
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, ended := bytes.CutSuffix(piece, []byte("\n"))
		w.partial.add(text)
		if ended {
			w.endLine()
		}
	}
	return len(p), nil
}

// flush emits a last line that has no line ending.
func (w *lineWriter) flush() {
	if len(w.partial.kept) > 0 {
		w.endLine()
	}
}

func (w *lineWriter) endLine() {
	w.emit(strings.TrimSuffix(string(w.partial.kept), "\r"))
	w.partial.kept = w.partial.kept[:0]
}
