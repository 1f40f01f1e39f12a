package terminal

import (
	"strings"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
)

// DiffLines returns differences as a plan shows them, without colours or a margin.
func DiffLines(diffs []resource.Diff) []string {
	var w page
	for i := range diffs {
		w.change(&diffs[i])
	}
	return w.lines()
}

// TouchedLines is [DiffLines] for the things and paths that an event names.
func TouchedLines(e event.Event) []string {
	var w page
	w.touched(&e)
	return w.lines()
}

func (w *page) lines() (lines []string) {
	for line := range strings.Lines(string(w.buf)) {
		lines = append(lines, strings.TrimPrefix(strings.TrimSuffix(line, "\n"), indent))
	}
	return lines
}
