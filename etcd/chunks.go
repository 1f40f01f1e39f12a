package etcd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// etcd refuses a request over 1.5 MiB. A commit that would be larger first writes
// its largest values as chunks, which nothing refers to until the commit does.
const (
	maxRequest = 1400 << 10
	chunkSize  = 1 << 20
	// opOverhead is more than what an operation takes beside its key and value.
	opOverhead = 40
)

// stage returns the operations of a commit, and the prefixes of its chunks.
func (s *Store) stage(ctx context.Context, writes []Write) (ops []clientv3.Op, staged []string, err error) {
	stored, largest, size := make([][]byte, len(writes)), make([]int, len(writes)), 0
	for i, w := range writes {
		if len(w.Value) > MaxRecord {
			return nil, nil, tooLarge("the record "+w.Key, len(w.Value), MaxRecord)
		}
		largest[i] = i
		if w.Value != nil {
			stored[i], err = s.encode(w)
		}
		if err != nil {
			return nil, nil, err
		}
		size += len(s.config.Prefix) + len(w.Key) + len(stored[i]) + opOverhead
	}
	slices.SortFunc(largest, func(a, b int) int { return cmp.Compare(len(stored[b]), len(stored[a])) })
	for _, i := range largest {
		if size <= maxRequest || len(stored[i]) < 4*opOverhead {
			break
		}
		id := rand.Text()
		staged = append(staged, s.chunksAt(writes[i].Key, id))
		if err = s.putChunks(ctx, staged[len(staged)-1], stored[i]); err != nil {
			break
		}
		reference := []byte(chunkedFormat + " " + id)
		size, stored[i] = size-len(stored[i])+len(reference), reference
	}
	if err == nil && size > maxRequest {
		err = tooLarge(fmt.Sprintf("a change of %d records at once", len(writes)), size, maxRequest)
	}
	if err != nil {
		s.dropChunks(ctx, staged)
		return nil, nil, err
	}
	for i, w := range writes {
		ops = append(ops, s.operation(w, stored[i]))
	}
	return ops, staged, nil
}

func (s *Store) putChunks(ctx context.Context, prefix string, stored []byte) error {
	for n, chunk := range slices.Collect(slices.Chunk(stored, chunkSize)) {
		if _, err := s.transact(ctx, nil, []clientv3.Op{clientv3.OpPut(fmt.Sprintf("%s%04d", prefix, n), string(chunk))}); err != nil {
			return err
		}
	}
	return nil
}

// chunksAt puts the chunks below the record's own key, so that a record cannot
// refer to another's, and roles can cover both alike.
func (s *Store) chunksAt(key, id string) string {
	return s.config.Prefix + ChunksSpace + key + "\x00" + id + "/"
}

func (s *Store) chunksOf(kv *mvccpb.KeyValue) (prefix string, ok bool) {
	id, ok := bytes.CutPrefix(kv.Value, []byte(chunkedFormat+" "))
	if !ok {
		return "", false
	}
	return s.chunksAt(string(kv.Key[len(s.config.Prefix):]), string(id)), true
}

// dropChunks may fail, which wastes room and harms nothing. A reader that is
// behind still finds them, at the revision of its record.
func (s *Store) dropChunks(ctx context.Context, prefixes []string) {
	for _, prefix := range prefixes {
		err := s.attempt(context.WithoutCancel(ctx), func(ctx context.Context, c *connection) error {
			_, err := c.kv.Delete(ctx, prefix, clientv3.WithPrefix())
			return err
		})
		if err != nil {
			return
		}
	}
}
