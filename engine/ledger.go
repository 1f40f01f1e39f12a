package engine

import (
	"maps"
	"sync"

	"github.com/tend/tend/engine/journal"
)

// ledger is a journal with writes that wait for the next flush. A flush commits
// all of them at once, so what is durable is always a prefix of what was written,
// and many changes share the cost of one commit.
type ledger struct {
	journal.Journal
	// dry keeps every write in memory.
	dry bool

	flushing sync.Mutex // held across a commit

	mu         sync.Mutex
	pending    map[entryKey][]byte // nil deletes
	committing map[entryKey][]byte
}

type entryKey struct {
	table journal.Table
	key   string
}

// write adds writes that will become durable together.
func (l *ledger) write(writes ...journal.Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending == nil {
		l.pending = map[entryKey][]byte{}
	}
	for _, w := range writes {
		l.pending[entryKey{w.Table, w.Key}] = w.Value
	}
}

func (l *ledger) put(table journal.Table, key string, value []byte) {
	l.write(journal.Write{Table: table, Key: key, Value: value})
}

func (l *ledger) unflushed(table journal.Table, key string) (value []byte, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if value, ok = l.pending[entryKey{table, key}]; !ok {
		value, ok = l.committing[entryKey{table, key}]
	}
	return value, ok
}

func (l *ledger) get(table journal.Table, key string) ([]byte, error) {
	if value, ok := l.unflushed(table, key); ok {
		return value, nil
	}
	return l.Get(table, key)
}

// list returns the entries with a prefix, in order. It misses keys that were
// added since the last flush, which originals never are once they matter.
func (l *ledger) list(table journal.Table, prefix string) ([]journal.Write, error) {
	var keys []string
	err := l.Scan(table, prefix, func(key string, _ []byte) error {
		keys = append(keys, key)
		return nil
	})
	if err != nil {
		return nil, err
	}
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

// needsFlush reports whether anything that was written is not yet durable.
func (l *ledger) needsFlush() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.dry && len(l.pending)+len(l.committing) > 0
}

// flush makes every earlier write durable. What it cannot commit stays pending.
func (l *ledger) flush() error {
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
	}
	l.committing = nil
	return err
}

func (l *ledger) beginCommit() []journal.Write {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dry {
		return nil
	}
	l.committing, l.pending = l.pending, nil
	writes := make([]journal.Write, 0, len(l.committing))
	for at, value := range l.committing {
		writes = append(writes, journal.Write{Table: at.table, Key: at.key, Value: value})
	}
	return writes
}
