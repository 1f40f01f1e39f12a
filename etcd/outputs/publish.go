// Package outputs shares the outputs of deployments. Each host publishes its own, of
// a revision that has succeeded, and each reader makes one value of those.
package outputs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/seal"
)

// maxSize keeps a record within what a host may write at once.
const maxSize = 512 << 10

// Value is an output on one host.
type Value struct {
	// JSON is nil while the value is unknown, and for a secret that cannot be opened.
	JSON      json.RawMessage `json:"value,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

func (v Value) equal(other Value) bool {
	return v.Sensitive == other.Sensitive && bytes.Equal(v.JSON, other.JSON)
}

// record is what one host says of one deployment.
type record struct {
	Revision int              `json:"revision"`
	Values   map[string]Value `json:"values"`
	// Sealed holds the sensitive values, unless the host has no key.
	Sealed map[string][]byte `json:"sealed,omitempty"`
}

func ownPrefix(host string) string       { return etcd.OutputsSpace + host + "/" }
func key(host, deployment string) string { return ownPrefix(host) + deployment + "/record" }

// open returns the values, with the secrets that the key opens.
func (r record) open(key *seal.Key) map[string]Value {
	values := maps.Clone(r.Values)
	for name, sealed := range r.Sealed {
		if plain, err := key.Open(sealed); err == nil && values != nil {
			values[name] = Value{JSON: plain, Sensitive: true}
		}
	}
	return values
}

// Publish writes a host's outputs of a revision, unless the store has them. With nil
// values it withdraws them.
func Publish(ctx context.Context, host *etcd.Host, reader etcd.Reader, deployment string, revision int, values map[string]Value) error {
	if err := host.Admitted(ctx, reader); err != nil {
		return err
	}
	stored, err := host.ReadOwn(ctx, reader, ownPrefix(host.Name()))
	if err = cmp.Or(err, stored.Stale); err != nil {
		return err
	}
	at, secretKey := key(host.Name(), deployment), host.SecretKey()
	write := etcd.Delete(at)
	if values != nil {
		next, err := newRecord(revision, values, secretKey)
		old, _ := etcd.Decode[record](stored.Get(at)) // one that cannot be read is replaced
		if err != nil || old.Revision == revision && maps.EqualFunc(old.open(secretKey), next.open(secretKey), Value.equal) {
			return err
		}
		write = etcd.Put(at, next)
	} else if stored.Get(at) == nil {
		return nil
	}
	if len(write.Value) > maxSize {
		return fmt.Errorf("the outputs of %s are larger than the limit of %d KiB", deployment, maxSize>>10)
	}
	_, err = host.Commit(ctx, nil, write)
	return err
}

func newRecord(revision int, values map[string]Value, key *seal.Key) (r record, err error) {
	r = record{Revision: revision, Values: maps.Clone(values), Sealed: map[string][]byte{}}
	for name, value := range values {
		if !value.Sensitive {
			continue
		}
		r.Values[name] = (Value{Sensitive: true})
		if key != nil && value.JSON != nil {
			r.Sealed[name], err = key.Seal(value.JSON)
			if err != nil {
				return r, err
			}
		}
	}
	return r, nil
}

// Deletions returns the writes that remove what any host has published of a
// deployment, given a snapshot of [etcd.OutputsSpace].
func Deletions(snapshot etcd.Snapshot, deployment string) (writes []etcd.Write) {
	for host := range entriesOf(snapshot, deployment) {
		writes = append(writes, etcd.Delete(key(host, deployment)))
	}
	return writes
}
