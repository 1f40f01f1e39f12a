package content

import "io/fs"

// A chunk ends where the 64 bytes before hash to a certain value, so an insertion
// moves no boundary that lies beyond it. Most files are one chunk.
const (
	minChunk = 64 << 10
	maxChunk = 1 << 20
	// cutBits makes a chunk 64 KiB longer than the least, on average.
	cutBits = 16
	window  = 64
)

// Add cuts a file into chunks, keeps those, and returns the file's entry.
func (c Chunks) Add(path string, mode fs.FileMode, data []byte) Entry {
	e := Entry{Path: path, Mode: mode.Perm(), Size: int64(len(data))}
	for len(data) > 0 {
		chunk := data[:cut(data)]
		hash := HashOf(chunk)
		c[hash], e.Chunks, data = chunk, append(e.Chunks, hash), data[len(chunk):]
	}
	return e
}

// cut returns the length of the first chunk, by a gear hash.
func cut(data []byte) int {
	end := min(len(data), maxChunk)
	var hash uint64
	for i := minChunk - window; i < end; i++ {
		if hash = hash<<1 + scatter(data[i]); i >= minChunk && hash>>(64-cutBits) == 0 {
			return i + 1
		}
	}
	return end
}

// scatter gives each byte 64 bits that look random.
func scatter(b byte) uint64 {
	x := (uint64(b) + 1) * 0x9e3779b97f4a7c15
	return (x ^ x>>29) * 0xbf58476d1ce4e5b9
}
