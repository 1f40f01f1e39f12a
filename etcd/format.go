package etcd

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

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

// Any output, memo or original may be a secret, though nothing has marked it as one. So
// with a key, all that is in [ProgramsSpace] is sealed.

func isSealedSpace(key string) bool { return strings.HasPrefix(key, ProgramsSpace) }

// encode returns the value of a write as it is stored.
func (s *Store) encode(w Write) ([]byte, error) {
	packed := pack(w.Value)
	if !isSealedSpace(w.Key) {
		return packed, nil
	}
	key := s.SecretKey()
	if key == nil {
		return packed, nil
	}
	sealed, err := key.Seal(packed)
	return append([]byte(sealedFormat+" "), sealed...), err
}

// decode gives an entry its value. It opens nothing that a host may write, since a
// server could not have measured that.
func (s *Store) decode(e *Entry, stored []byte) {
	sealed, found := bytes.CutPrefix(stored, []byte(sealedFormat+" "))
	e.sealed = found && isSealedSpace(e.Key)
	if e.sealed {
		stored, e.Err = s.SecretKey().Open(sealed)
	}
	if e.Err == nil {
		e.Value, e.Err = unpack(stored)
	}
}

// SealUnder seals the records under a prefix that were written without a key.
func (s *Store) SealUnder(ctx context.Context, prefix string) error {
	if s.SecretKey() == nil {
		return nil
	}
	snapshot, err := s.List(ctx, prefix)
	if err != nil {
		return err
	}
	for _, e := range snapshot.Entries {
		if e.sealed || e.Err != nil {
			continue
		}
		_, err = s.Commit(ctx, []Condition{Unchanged(e.Key, e.Modified)}, Write{Key: e.Key, Value: e.Value})
		if err != nil && !errors.Is(err, ErrConflict) { // then another has just written it
			return err
		}
	}
	return nil
}
