package engine

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tend/tend/engine/journal"
)

// bufferedJournal is a journal with writes that wait for the next flush. A flush commits
// all of them at once, so what is durable is always a prefix of what was written,
// and many changes share the cost of one commit.
type bufferedJournal struct {
	journal.Journal
	// dry keeps every write in memory.
	dry bool

	flushing sync.Mutex // held across a commit

	mu         sync.Mutex
	pending    map[entryKey][]byte // nil deletes
	committing map[entryKey][]byte
	// added has the keys with parts that are not committed, by what precedes the part.
	added, adding map[entryKey][]string
}

type entryKey struct {
	table journal.Table
	key   string
}

// write adds writes that will become durable together.
func (l *bufferedJournal) write(writes ...journal.Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending == nil {
		l.pending = map[entryKey][]byte{}
	}
	for _, w := range writes {
		l.pending[entryKey{w.Table, w.Key}] = w.Value
		if w.Value != nil && w.Table != journal.Contents {
			l.index(w.Table, w.Key)
		}
	}
}

func (l *bufferedJournal) index(table journal.Table, key string) {
	head, _, hasPart := strings.Cut(key, "\x00")
	if !hasPart {
		return
	}
	if l.added == nil {
		l.added = map[entryKey][]string{}
	}
	at := entryKey{table, head}
	l.added[at] = append(l.added[at], key)
}

func (l *bufferedJournal) put(table journal.Table, key string, value []byte) {
	l.write(journal.Write{Table: table, Key: key, Value: value})
}

func (l *bufferedJournal) unflushed(table journal.Table, key string) (value []byte, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if value, ok = l.pending[entryKey{table, key}]; !ok {
		value, ok = l.committing[entryKey{table, key}]
	}
	return value, ok
}

func (l *bufferedJournal) get(table journal.Table, key string) ([]byte, error) {
	if value, ok := l.unflushed(table, key); ok {
		return value, nil
	}
	return l.Get(table, key)
}

// list returns the entries that are parts of a key, in order.
func (l *bufferedJournal) list(table journal.Table, key string) ([]journal.Write, error) {
	l.mu.Lock()
	keys := slices.Concat(l.added[entryKey{table, key}], l.adding[entryKey{table, key}])
	l.mu.Unlock()
	err := l.Scan(table, partKey(key, ""), func(key string, _ []byte) error {
		keys = append(keys, key)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	var entries []journal.Write
	for _, key := range keys {
		value, err := l.get(table, key)
		if err != nil {
			return nil, err
		}
		if value != nil {
			entries = append(entries, journal.Write{Table: table, Key: key, Value: value})
		}
	}
	return entries, nil
}

var errFound = errors.New("found")

// hasPart reports whether a key has any part but one, without reading them all.
func (l *bufferedJournal) hasPart(table journal.Table, key, except string) (bool, error) {
	except = partKey(key, except)
	l.mu.Lock()
	added := [][]string{l.added[entryKey{table, key}], l.adding[entryKey{table, key}]}
	l.mu.Unlock()
	for _, keys := range added {
		for _, key := range keys {
			if value, err := l.get(table, key); err != nil || value != nil && key != except {
				return err == nil, err
			}
		}
	}
	err := l.Scan(table, partKey(key, ""), func(key string, _ []byte) error {
		if value, pending := l.unflushed(table, key); key != except && (!pending || value != nil) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// needsFlush reports whether anything that was written is not yet durable.
func (l *bufferedJournal) needsFlush() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.dry && len(l.pending)+len(l.committing) > 0
}

// flush makes every earlier write durable. What it cannot commit stays pending.
func (l *bufferedJournal) flush() error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	writes := l.beginCommit()
	if len(writes) == 0 {
		return nil
	}
	err := l.Commit(writes)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		maps.Copy(l.committing, l.pending)
		l.pending = l.committing
		for at, keys := range l.adding {
			for _, key := range keys {
				l.index(at.table, key)
			}
		}
	}
	l.committing, l.adding = nil, nil
	return err
}

func (l *bufferedJournal) beginCommit() []journal.Write {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dry {
		return nil
	}
	l.committing, l.pending = l.pending, nil
	l.adding, l.added = l.added, nil
	writes := make([]journal.Write, 0, len(l.committing))
	for at, value := range l.committing {
		writes = append(writes, journal.Write{Table: at.table, Key: at.key, Value: value})
	}
	return writes
}
