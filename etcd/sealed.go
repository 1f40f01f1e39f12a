package etcd

import (
	"bytes"
	"context"
	"errors"
	"strings"
)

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
