// Package ask puts questions to running agents through the store, so that no host needs
// an open port. Every host can read the answers' keys, so they are encrypted for the asker.
package ask

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/wait"
)

const (
	// maxSealed keeps an answer within one request, also as base64.
	maxSealed = 700 << 10
	// abandoned is the age at which the next asker removes a question.
	abandoned = 10 * time.Minute
)

func answersOf(host string) string { return etcd.ReportsSpace + host + etcd.AnswersFolder }

type question struct {
	// Host is empty for all of them.
	Host  string          `json:"host,omitempty"`
	Asked time.Time       `json:"asked"`
	Key   []byte          `json:"key"`
	Body  json.RawMessage `json:"body"`
}

type answer struct {
	Sealed []byte `json:"sealed,omitempty"`
	Error  string `json:"error,omitempty"`
}

func kem() hpke.KEM { return hpke.DHKEM(ecdh.X25519()) }

// Reply is one host's answer, or why there is none.
type Reply struct {
	Body []byte
	Err  error
}

// Hosts puts a question, which is JSON, to hosts that are live, and waits until all have
// answered or patience runs out. The replies are in their order.
func Hosts(ctx context.Context, store *etcd.Store, hosts []string, body []byte, patience time.Duration) ([]Reply, error) {
	key, err := kem().GenerateKey()
	if err != nil || len(hosts) == 0 {
		return nil, err
	}
	id, q := rand.Text(), question{Asked: time.Now(), Key: key.PublicKey().Bytes(), Body: body}
	if len(hosts) == 1 {
		q.Host = hosts[0]
	}
	if err := post(ctx, store, id, q); err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = store.Commit(ctx, nil, etcd.Delete(etcd.QuestionsPrefix+id)) // or else a later asker does
	}()
	found, err := await(ctx, store, hosts, id, time.Now().Add(patience))
	replies := make([]Reply, len(hosts))
	for i, host := range hosts {
		replies[i].Err = fmt.Errorf("it did not answer within %s", patience)
		if found[host] != nil {
			replies[i].Body, replies[i].Err = unseal(key, found[host])
		}
	}
	return replies, err
}

func post(ctx context.Context, store *etcd.Store, id string, q question) error {
	open, err := store.List(ctx, etcd.QuestionsPrefix)
	if err != nil {
		return err
	}
	writes := []etcd.Write{etcd.Put(etcd.QuestionsPrefix+id, q)}
	for _, e := range open.Entries {
		if old, _ := etcd.Decode[question](e); time.Since(old.Asked) > abandoned {
			writes = append(writes, etcd.Delete(e.Key))
		}
	}
	_, err = store.Commit(ctx, nil, writes...)
	return err
}

// await polls, since one watch for all hosts would have to follow all of their reports.
func await(ctx context.Context, store *etcd.Store, hosts []string, id string, deadline time.Time) (map[string]*etcd.Entry, error) {
	const perRequest = 100
	found := map[string]*etcd.Entry{}
	pauses := backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: 200 * time.Millisecond}
	for len(found) < len(hosts) && time.Now().Before(deadline) {
		if err := wait.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return nil, err
		}
		var missing []string
		for _, host := range hosts {
			if found[host] == nil {
				missing = append(missing, answersOf(host)+id)
			}
		}
		for keys := range slices.Chunk(missing, perRequest) {
			snapshot, err := store.List(ctx, keys...)
			if err != nil {
				return nil, err
			}
			for _, e := range snapshot.Entries {
				host, _, _ := strings.Cut(strings.TrimPrefix(e.Key, etcd.ReportsSpace), "/")
				found[host] = e
			}
		}
	}
	return found, nil
}

func seal(q question, body []byte) answer {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(body) // to memory
	_ = w.Close()
	if packed.Len() > maxSealed {
		return answer{Error: "its answer is too large for the store: ask for less, or on the host itself"}
	}
	var sealed []byte
	key, err := kem().NewPublicKey(q.Key)
	if err == nil {
		sealed, err = hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, packed.Bytes())
	}
	if err != nil {
		return answer{Error: err.Error()}
	}
	return answer{Sealed: sealed}
}

func unseal(key hpke.PrivateKey, e *etcd.Entry) ([]byte, error) {
	a, err := etcd.Decode[answer](e)
	if err != nil {
		return nil, err
	} else if a.Error != "" {
		return nil, errors.New(a.Error)
	}
	packed, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES128GCM(), nil, a.Sealed)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, etcd.MaxRecord))
}
