package fsedit

import (
	"sync"
	"weak"

	"github.com/tend/tend/resources/internal/lines"
)

// checksBeforeIndex is how many resources must have checked a content before it gets an index.
const checksBeforeIndex = 16

// indexes let the many resources with lines in one file share the work of searching it. They are
// weak, so that an agent at rest holds no content.
var indexes = fileIndexes{byPath: map[string]weak.Pointer[fileIndex]{}}

type fileIndexes struct {
	mu     sync.Mutex
	byPath map[string]weak.Pointer[fileIndex]
}

type fileIndex struct {
	content string
	checks  int
	index   func() *lines.Index
}

// of returns nil unless the file has had this content for many checks.
func (all *fileIndexes) of(path, content string) *lines.Index {
	all.mu.Lock()
	known := all.byPath[path].Value()
	if known == nil || known.content != content {
		known = &fileIndex{content: content, index: sync.OnceValue(func() *lines.Index { return indexOf(content) })}
		all.byPath[path] = weak.Make(known)
	}
	known.checks++
	worthwhile := known.checks > checksBeforeIndex
	all.mu.Unlock()
	if !worthwhile {
		return nil
	}
	return known.index()
}

func indexOf(content string) *lines.Index {
	text, err := lines.Parse(content)
	if err != nil {
		return nil // the full check says why
	}
	return lines.NewIndex(text)
}

// areKnownIn is a short cut for a file that holds the lines. It may say no although that does.
func (l Lines) areKnownIn(path, content string) bool {
	if l.Raw || l.Clues == nil {
		return false
	}
	index := indexes.of(path, content)
	return index != nil && index.Meets(l.Rule)
}
