// Package lines changes some lines of a text, and keeps every other byte.
package lines

import (
	"errors"
	"slices"
	"strings"
)

const byteOrderMark = "\uFEFF"

// Text is a file's content, in any encoding that extends ASCII.
type Text struct {
	mark string
	// lines are without their endings. Only the last ending can be empty.
	lines, endings []string
	// usual is the ending of new lines.
	usual string
}

// ErrNUL is why [Parse] refuses what [ParseWithNUL] takes.
var ErrNUL = errors.New("it holds NUL bytes, so it is binary or UTF-16 and has no lines to edit")

// Parse splits content into lines.
func Parse(content string) (*Text, error) {
	t, err := ParseWithNUL(content)
	if err == nil && strings.Contains(content, "\x00") {
		return nil, ErrNUL
	}
	return t, err
}

// ParseWithNUL is for a file whose reader finds lines in it whatever bytes they hold.
func ParseWithNUL(content string) (*Text, error) {
	switch {
	case strings.HasPrefix(content, "\xff\xfe"), strings.HasPrefix(content, "\xfe\xff"):
		return nil, errors.New("it is UTF-16, in which tend cannot edit lines")
	case strings.Contains(content, "\r") && !strings.Contains(content, "\n"):
		return nil, errors.New("its lines end in carriage returns alone, so all of it would count as one: convert them to line feeds")
	}
	t := &Text{usual: "\n"}
	if rest, marked := strings.CutPrefix(content, byteOrderMark); marked {
		t.mark, content = byteOrderMark, rest
	}
	if 2*strings.Count(content, "\r\n") > strings.Count(content, "\n") {
		t.usual = "\r\n"
	}
	count := strings.Count(content, "\n") + 1
	t.lines, t.endings = make([]string, 0, count), make([]string, 0, count)
	for whole := range strings.Lines(content) {
		line := withoutEnding(whole)
		t.lines, t.endings = append(t.lines, line), append(t.endings, whole[len(line):])
	}
	return t, nil
}

func withoutEnding(whole string) string {
	if line, ended := strings.CutSuffix(whole, "\n"); ended {
		return strings.TrimSuffix(line, "\r")
	}
	return whole
}

// Split returns the lines of a text, without their endings.
func Split(text string) (lines []string) {
	for whole := range strings.Lines(text) {
		lines = append(lines, withoutEnding(whole))
	}
	return lines
}

// Join ends each line with a line feed.
func Join(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

func (t *Text) String() string {
	var content strings.Builder
	content.WriteString(t.mark)
	for i, line := range t.lines {
		content.WriteString(line)
		content.WriteString(t.endings[i])
	}
	return content.String()
}

// KeepMarkInLine makes a byte order mark the start of the first line, so that it goes with that.
func (t *Text) KeepMarkInLine() {
	if len(t.lines) > 0 {
		t.mark, t.lines[0] = "", t.mark+t.lines[0]
	}
}

// Lines returns the lines at some indexes.
func (t *Text) Lines(indexes []int) []string {
	lines := make([]string, len(indexes))
	for i, index := range indexes {
		lines[i] = t.lines[index]
	}
	return lines
}

func (t *Text) isUnterminated() bool { return len(t.lines) > 0 && t.endings[len(t.lines)-1] == "" }

// insert gives the line before an ending, if it had none.
func (t *Text) insert(at int, lines []string, ending string) {
	if len(lines) > 0 && at == len(t.lines) && t.isUnterminated() {
		t.endings[at-1] = t.usual
	}
	t.lines = slices.Insert(t.lines, at, lines...)
	t.endings = slices.Insert(t.endings, at, slices.Repeat([]string{ending}, len(lines))...)
}

// remove takes indexes in rising order.
func (t *Text) remove(indexes []int) {
	kept := 0
	for i := range t.lines {
		if len(indexes) > 0 && indexes[0] == i {
			indexes = indexes[1:]
			continue
		}
		t.lines[kept], t.endings[kept] = t.lines[i], t.endings[i]
		kept++
	}
	t.lines, t.endings = t.lines[:kept], t.endings[:kept]
}

// Around returns the parts of two texts that differ, with a few lines on each side.
func Around(before, after string) (string, string) {
	const context = 3
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for tail < min(len(a), len(b))-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	head, tail = max(0, head-context), max(0, tail-context)
	return strings.Join(a[head:len(a)-tail], ""), strings.Join(b[head:len(b)-tail], "")
}
