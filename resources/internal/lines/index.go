package lines

import (
	"index/suffixarray"
	"slices"
)

// An Index of a text tells whether a rule holds without a look at every line.
type Index struct {
	lines []string
	clues clueIndex
}

// NewIndex costs as much as a few dozen searches of the text.
func NewIndex(t *Text) *Index { return &Index{t.lines, newClueIndex(t.lines)} }

// Meets is like [Text.Meets].
func (x *Index) Meets(r Rule) bool {
	text := &Text{lines: x.lines}
	candidates := x.clues.candidates(r)
	if r.Block && len(candidates) > 0 {
		text.lines = x.lines[candidates[0] : candidates[len(candidates)-1]+1]
	} else {
		text.lines = text.Lines(candidates)
	}
	return text.Meets(r)
}

// A clueIndex finds those of some texts that hold a clue.
type clueIndex struct {
	index  *suffixarray.Index
	starts []int
}

func newClueIndex(texts []string) clueIndex {
	var all []byte
	starts := make([]int, len(texts))
	for i, text := range texts {
		starts[i] = len(all)
		all = append(append(all, text...), 0)
	}
	return clueIndex{suffixarray.New(all), starts}
}

// candidates returns, in rising order, the texts in which a rule may find a line.
func (x clueIndex) candidates(r Rule) (texts []int) {
	clues := []string{""}
	if r.Clues != nil {
		clues = r.Clues()
	}
	for _, clue := range clues {
		if clue == "" {
			clue = "\x00" // which ends every text
		}
		for _, offset := range x.index.Lookup([]byte(clue), -1) {
			after, _ := slices.BinarySearch(x.starts, offset+1)
			texts = append(texts, after-1)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
