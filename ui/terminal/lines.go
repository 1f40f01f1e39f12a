package terminal

import (
	"strings"

	"github.com/tend/tend/engine/history"

	"github.com/tend/tend/engine/event"
)

// DiffLines returns differences as a plan shows them, without colours or a margin.
func DiffLines(changes []history.Change) []string {
	var w buffer
	w.changes(changes)
	return w.lines()
}

// TouchedLines is [DiffLines] for the things and paths that an event names.
func TouchedLines(e event.Event) []string {
	var w buffer
	w.touched(&e)
	return w.lines()
}

func (w *buffer) lines() (lines []string) {
	for line := range strings.Lines(string(w.buf)) {
		lines = append(lines, strings.TrimPrefix(strings.TrimSuffix(line, "\n"), indent))
	}
	return lines
}
