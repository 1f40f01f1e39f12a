package engine

import "strings"

// ContextLines is how many equal lines are shown around a difference.
const ContextLines = 3

// maxWholeText is the size past which an event carries only an excerpt of a text.
const maxWholeText = 64 << 10

// Excerpt drops the lines that both texts begin and end with, but for some context. It
// holds on to none of their memory.
func (d Diff) Excerpt() Diff {
	a, b := d.Before, d.After
	if !d.Text || a == "" || b == "" || a == b {
		return d
	}
	start := 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	start = strings.LastIndexByte(a[:start], '\n') + 1
	tail := 0
	for tail < min(len(a), len(b))-start && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	for range ContextLines {
		start = strings.LastIndexByte(a[:max(start-1, 0)], '\n') + 1
	}
	for range ContextLines + 1 {
		_, rest, _ := strings.Cut(a[len(a)-tail:], "\n")
		tail = len(rest)
	}
	d.Before, d.After = strings.Clone(a[start:len(a)-tail]), strings.Clone(b[start:len(b)-tail])
	d.Skipped += strings.Count(a[:start], "\n")
	return d
}
