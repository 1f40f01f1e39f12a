package journal

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Snapshot is a read-only copy of a journal, without the large contents of originals:
// all that a dry run needs. The zero value is an empty journal.
type Snapshot struct{ tables map[Table][]entry }

type entry struct {
	Key   string
	Value []byte
}

var errReadOnly = errors.New("this is a read-only copy of the state")

// Take copies a journal.
func Take(from Journal) (*Snapshot, error) {
	s := &Snapshot{tables: map[Table][]entry{}}
	for _, table := range Tables {
		err := from.Scan(table, "", func(key string, value []byte) error {
			s.tables[table] = append(s.tables[table], entry{key, bytes.Clone(value)})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

type encodedSnapshot struct {
	Format int
	Tables map[Table][]entry
}

// Encode writes the snapshot for [Decode].
func (s *Snapshot) Encode(w io.Writer) error {
	return gob.NewEncoder(w).Encode(encodedSnapshot{Format: format, Tables: s.tables})
}

// Decode reads a snapshot that another process wrote.
func Decode(r io.Reader) (*Snapshot, error) {
	var encoded encodedSnapshot
	if err := gob.NewDecoder(r).Decode(&encoded); err != nil {
		return nil, fmt.Errorf("reading a copy of the state: %w", err)
	}
	if err := checkFormat(encoded.Format); err != nil {
		return nil, err
	}
	return &Snapshot{tables: encoded.Tables}, nil
}

func (s *Snapshot) from(table Table, key string) []entry {
	entries := s.tables[table]
	at, _ := slices.BinarySearchFunc(entries, key, func(e entry, key string) int { return strings.Compare(e.Key, key) })
	return entries[at:]
}

// Get implements [Journal].
func (s *Snapshot) Get(table Table, key string) ([]byte, error) {
	if rest := s.from(table, key); len(rest) > 0 && rest[0].Key == key {
		return rest[0].Value, nil
	}
	return nil, nil
}

// Scan implements [Journal].
func (s *Snapshot) Scan(table Table, prefix string, visit func(string, []byte) error) error {
	for _, e := range s.from(table, prefix) {
		if !strings.HasPrefix(e.Key, prefix) {
			break
		}
		if err := visit(e.Key, e.Value); err != nil {
			return err
		}
	}
	return nil
}

// Commit fails.
func (*Snapshot) Commit([]Write) error { return errReadOnly }

// SaveFile fails.
func (*Snapshot) SaveFile(io.Reader) (string, error) { return "", errReadOnly }

// OpenFile fails.
func (*Snapshot) OpenFile(string) (io.ReadCloser, error) { return nil, errReadOnly }

// Rescue fails.
func (*Snapshot) Rescue(string, io.Reader) (string, error) { return "", errReadOnly }
