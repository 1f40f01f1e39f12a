package etcd

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
)

// Entry is a record as it was read. It is shared, and never modified.
type Entry struct {
	// Key is without the store's prefix.
	Key   string
	Value []byte
	// Err says why there is no Value. One host's bad record hides no other.
	Err               error
	Created, Modified int64
	Lease             Lease

	order   string
	sealed  bool
	decoded atomic.Value
}

// Decode reads a record as JSON. The result is shared with all who decode it, so
// it must not be modified. A nil entry gives the zero value.
func Decode[T any](e *Entry) (value T, err error) {
	if e == nil {
		return value, nil
	}
	if known, ok := e.decoded.Load().(*T); ok {
		return *known, nil
	}
	if err = e.Err; err == nil {
		err = json.Unmarshal(e.Value, &value)
	}
	if err != nil {
		return value, fmt.Errorf("the record %q in the store cannot be read: %w", e.Key, err)
	}
	kept := value
	e.decoded.CompareAndSwap(nil, &kept)
	return value, nil
}

// Revision returns when the record was last written, or 0 if it is nil.
func (e *Entry) Revision() int64 {
	if e == nil {
		return 0
	}
	return e.Modified
}

// Snapshot is a set of records at one revision, in order.
type Snapshot struct {
	Entries  []*Entry
	Revision int64
	// Stale says why the store may have moved on unseen.
	Stale error
}

// Get returns the record with a key, or nil.
func (s Snapshot) Get(key string) *Entry {
	if i, found := slices.BinarySearchFunc(s.Entries, key, byOrder); found {
		return s.Entries[i]
	}
	return nil
}

// Under returns the records whose keys have a prefix.
func (s Snapshot) Under(prefix string) []*Entry {
	first, _ := slices.BinarySearchFunc(s.Entries, prefix, byOrder)
	end := first
	for end < len(s.Entries) && strings.HasPrefix(s.Entries[end].order, prefix) {
		end++
	}
	return s.Entries[first:end:end]
}

func byOrder(e *Entry, order string) int { return strings.Compare(e.order, order) }
