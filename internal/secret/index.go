package secret

import "slices"

// longest is the size of the pieces in which a longer text is searched for. It bounds
// the work at each position.
const longest = 256

// reach says where a text is hidden. The wider includes the narrower.
type reach uint8

const (
	inOutput reach = iota + 1
	everywhere
)

// index finds any number of texts in one pass. Unlike an automaton it need not be built
// again when one is added.
type index struct {
	texts map[string]reach
	// lengths are those of the texts that begin with the same bytes, longest first.
	lengths map[uint32][]int
	heads   *filter
}

// filter is a set of 16-bit hashes, which spares most positions a look into a map.
type filter [1 << 16 / 64]uint64

func (f *filter) add(hash uint16)      { f[hash/64] |= 1 << (hash % 64) }
func (f *filter) has(hash uint16) bool { return f[hash/64]&(1<<(hash%64)) != 0 }

func headOf(text string) (head uint32, hash uint16) {
	head = uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
	return head, uint16(head * 0x9e3779b1 >> 16)
}

func (x *index) add(text string, where reach, least int) {
	if len(text) < least {
		return
	}
	if x.texts == nil {
		*x = index{texts: map[string]reach{}, lengths: map[uint32][]int{}, heads: &filter{}}
	}
	for at := 0; at+longest < len(text); at += longest {
		x.addPiece(text[at:at+longest], where)
	}
	x.addPiece(text[max(0, len(text)-longest):], where)
}

func (x *index) addPiece(text string, where reach) {
	x.texts[text] = max(x.texts[text], where)
	head, hash := headOf(text)
	x.heads.add(hash)
	at, known := slices.BinarySearchFunc(x.lengths[head], len(text), func(a, b int) int { return b - a })
	if !known {
		x.lengths[head] = slices.Insert(x.lengths[head], at, len(text))
	}
}

func (x *index) find(text string, where reach) (found []span) {
	if x.texts == nil {
		return nil
	}
	for at := 0; at+shortest <= len(text); at++ {
		head, hash := headOf(text[at:])
		if !x.heads.has(hash) {
			continue
		}
		for _, length := range x.lengths[head] {
			if at+length <= len(text) && x.texts[text[at:at+length]] >= where {
				found = extend(found, span{at, at + length})
				break
			}
		}
	}
	return found
}

// extend adds a span that starts no earlier than the last.
func extend(spans []span, next span) []span {
	last := len(spans) - 1
	if last < 0 || spans[last].end < next.start {
		return append(spans, next)
	}
	spans[last].end = max(spans[last].end, next.end)
	return spans
}
