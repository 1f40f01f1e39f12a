package history

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/tend/tend/etcd"
)

// Request is a transaction in the raft log, whether etcd accepted it or not. Only that
// log tells who asked for a write.
type Request struct {
	By  string
	Txn *pb.TxnRequest
}

// ReadRaftLog returns the transactions in a member's write-ahead log.
func ReadRaftLog(dir string) (requests []Request, err error) {
	starts, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return nil, err
	}
	// A restored log has no entries before its second mark.
	for _, start := range starts {
		log, err := wal.OpenForRead(zap.NewNop(), dir, start)
		if err != nil {
			return nil, err
		}
		_, _, entries, err := log.ReadAll()
		_ = log.Close()
		if errors.Is(err, wal.ErrSliceOutOfRange) { // nothing was written
			continue
		}
		for _, entry := range entries {
			var request pb.InternalRaftRequest
			if entry.GetType() == 0 && proto.Unmarshal(entry.Data, &request) == nil && request.Txn != nil {
				requests = append(requests, Request{requester(request.Header), request.Txn})
			}
		}
		return requests, err
	}
	return nil, fmt.Errorf("the log in %s has gaps", dir)
}

// requester tells servers apart, which are all root to themselves, by the part of a
// request's id that stems from the member that took it.
func requester(header *pb.RequestHeader) string {
	name, _, certified := strings.Cut(header.GetUsername(), "#")
	if certified {
		return name
	}
	return fmt.Sprintf("%s@%04x", name, header.GetID()>>48)
}

// Attribute fills in who asked for each revision of one life of the store. That is the
// next request in the log that puts the same, and whose conditions held.
func Attribute(revisions []Revision, log []Request) error {
	state := State{}
	for i, r := range revisions {
		if at := slices.IndexFunc(r.Writes, func(w Write) bool { return w.Stored != nil }); at >= 0 && !r.Listed {
			found := slices.IndexFunc(log, func(request Request) bool { return puts(request.Txn, r.Writes[at]) && holds(request.Txn, state) })
			if found < 0 {
				return fmt.Errorf("no request in the raft log explains revision %d, of %s", r.Number, r.Writes[at].Key)
			}
			revisions[i].By, revisions[i].Fence, log = log[found].By, fenceOf(log[found].Txn), log[found+1:]
		}
		state.apply(r)
	}
	return nil
}

func puts(txn *pb.TxnRequest, w Write) bool {
	return slices.ContainsFunc(txn.GetSuccess(), func(op *pb.RequestOp) bool {
		put := op.GetRequestPut()
		return keyOf(put.GetKey()) == w.Key && bytes.Equal(put.GetValue(), w.Stored) || puts(op.GetRequestTxn(), w)
	})
}

// holds knows the two conditions that tend has.
func holds(txn *pb.TxnRequest, state State) bool {
	return !slices.ContainsFunc(txn.Compare, func(c *pb.Compare) bool {
		if c.RangeEnd == nil {
			return state[keyOf(c.Key)].Revision != c.GetModRevision()
		}
		return slices.ContainsFunc(state.Under(keyOf(c.Key)), func(key string) bool { return state[key].Revision >= c.GetModRevision() })
	})
}

func fenceOf(txn *pb.TxnRequest) string {
	for _, c := range txn.Compare {
		if key := keyOf(c.Key); strings.HasPrefix(key, etcd.ElectionsSpace) && c.GetModRevision() != 0 {
			return key
		}
	}
	return ""
}

func keyOf(key []byte) string { return strings.TrimPrefix(string(key), etcd.DefaultPrefix) }
