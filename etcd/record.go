package etcd

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Every value begins with its format and a space.
const (
	plainFormat   = "v1"
	gzipFormat    = "v1z"
	sealedFormat  = "v1s" // it is one of those two, encrypted to the fleet's key
	chunkedFormat = "v1c" // it names the chunks that hold one of the others

	compressFrom = 4 << 10
	// MaxRecord bounds one record, however it is stored.
	MaxRecord = 80 << 20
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

func pack(value []byte) []byte {
	if len(value) >= compressFrom {
		packed := bytes.NewBufferString(gzipFormat + " ")
		w, _ := gzip.NewWriterLevel(packed, gzip.BestSpeed) // the level is valid, and a buffer takes any write
		_, _ = w.Write(value)
		_ = w.Close()
		if packed.Len() < len(value) {
			return packed.Bytes()
		}
	}
	return append([]byte(plainFormat+" "), value...)
}

func unpack(stored []byte) ([]byte, error) {
	format, value, _ := bytes.Cut(stored, []byte(" "))
	switch string(format) {
	case plainFormat:
		return append([]byte{}, value...), nil
	case gzipFormat:
		r, err := gzip.NewReader(bytes.NewReader(value))
		if err != nil {
			return nil, err
		}
		if value, err = io.ReadAll(io.LimitReader(r, MaxRecord+1)); len(value) > MaxRecord {
			return nil, errors.New("it is too large")
		}
		return value, err
	}
	return nil, fmt.Errorf("its format is %.8q, so a later tend or another program wrote it", format)
}

// UnpackedSize returns the size of a compressed record as it is stored, up to a
// limit, or 0 for any other.
func UnpackedSize(stored []byte, limit int) int {
	if packed, ok := bytes.CutPrefix(stored, []byte(gzipFormat+" ")); ok {
		if r, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
			size, _ := io.CopyN(io.Discard, r, int64(limit))
			return int(size)
		}
	}
	return 0
}

// Unpack returns a value that is about to be stored as its readers will see it. It fails
// only if the store does.
func (s *Store) Unpack(ctx context.Context, key string, stored []byte) ([]byte, error) {
	e, err := s.entry(ctx, &mvccpb.KeyValue{Key: []byte(s.config.Prefix + key), Value: stored}, 0)
	if err != nil {
		return nil, err
	}
	return e.Value, nil
}

// entry reads a stored record. It fails only if the store does.
func (s *Store) entry(ctx context.Context, kv *mvccpb.KeyValue, revision int64) (*Entry, error) {
	key := strings.TrimPrefix(string(kv.Key), s.config.Prefix)
	e := &Entry{Key: key, order: key, Created: kv.CreateRevision, Modified: kv.ModRevision, Lease: Lease(kv.Lease)}
	stored := kv.Value
	if chunks, ok := s.chunksOf(kv); ok {
		stored = nil
		err := s.attempt(ctx, func(ctx context.Context, c *connection) error {
			found, err := c.kv.Get(ctx, chunks, clientv3.WithPrefix(), clientv3.WithRev(revision))
			if err == nil {
				for _, chunk := range found.Kvs {
					stored = append(stored, chunk.Value...)
				}
			}
			return err
		})
		if err != nil && !errors.Is(err, ErrDenied) {
			return nil, err
		}
	}
	s.decode(e, stored)
	return e, nil
}

// List reads the records under some prefixes, all at one revision.
func (s *Store) List(ctx context.Context, prefixes ...string) (Snapshot, error) {
	snapshot, _, err := s.list(ctx, s.call, prefixes...)
	return snapshot, err
}

// Get reads one record, and when it was last written. It gives zero values if there is none.
func Get[T any](ctx context.Context, s *Store, key string) (record T, revision int64, err error) {
	snapshot, err := s.List(ctx, key)
	if err == nil {
		record, err = Decode[T](snapshot.Get(key))
	}
	return record, snapshot.Get(key).Revision(), err
}

type requester func(context.Context, func(context.Context, *connection) error) error

// list reads the epoch with the records, so that none is ever taken from a store
// whose replacement has not been noticed.
func (s *Store) list(ctx context.Context, request requester, prefixes ...string) (Snapshot, generation, error) {
	gets := []clientv3.Op{clientv3.OpGet(s.config.Prefix + EpochKey)}
	for _, prefix := range prefixes {
		gets = append(gets, clientv3.OpGet(s.config.Prefix+prefix, clientv3.WithPrefix()))
	}
	var response *clientv3.TxnResponse
	var before requestState
	err := request(ctx, func(ctx context.Context, c *connection) (err error) {
		before = s.trust.last()
		response, err = c.kv.Txn(ctx).Then(gets...).Commit()
		return err
	})
	if err != nil {
		return Snapshot{}, 0, err
	}
	snapshot := Snapshot{Revision: response.Header.Revision}
	current, err := s.observe(ctx, response.Responses[0].GetResponseRange().Kvs, snapshot.Revision, before)
	if errors.Is(err, errStaleAnswer) {
		return s.list(ctx, request, prefixes...)
	} else if err != nil {
		return Snapshot{}, 0, err
	}
	for _, part := range response.Responses[1:] {
		for _, kv := range part.GetResponseRange().Kvs {
			e, err := s.entry(ctx, kv, snapshot.Revision)
			if err != nil {
				return Snapshot{}, 0, err
			}
			snapshot.Entries = append(snapshot.Entries, e)
		}
	}
	sortEntries(snapshot.Entries)
	return snapshot, current, nil
}

func sortEntries(entries []*Entry) {
	slices.SortFunc(entries, func(a, b *Entry) int { return byOrder(a, b.order) })
}
