package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of a shared value, in bytes.
const (
	MaxValue = 1 << 20
	MaxKey   = 1 << 10
)

// Value is one writer's value of a shared key. Each writer has a record of its own,
// so that no host can overwrite another's.
type Value struct {
	Key string
	// Writer is a host, [Fleet] or [Coordinator].
	Writer string
	*Entry
}

// valueOrder sorts records by their shared key, whoever wrote them.
func valueOrder(record string) string {
	writer, key := owner(ValuesSpace, record)
	return key + "\x00" + writer
}

// CheckKey refuses what cannot be a shared key.
func CheckKey(key string) error {
	switch {
	case key == "":
		return errors.New("a key cannot be empty")
	case len(key) > MaxKey:
		return tooLarge(fmt.Sprintf("the key %.40q...", key), len(key), MaxKey)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		return fmt.Errorf("the key %q is not plain text", key)
	}
	return nil
}

// CheckValue refuses what cannot be a shared value.
func CheckValue(key, value string) error {
	if len(value) > MaxValue {
		return tooLarge(fmt.Sprintf("the value of %q", key), len(value), MaxValue)
	}
	if !utf8.ValidString(value) {
		return fmt.Errorf("the value of %q is not UTF-8 text: encode it, as with base64", key)
	}
	return nil
}

// values sorts by key, and then by who prevails: the fleet, a coordinator, and then
// whoever wrote first. So a host cannot take a key that is in use.
func values(entries []*Entry) []Value {
	found := make([]Value, len(entries))
	for i, e := range entries {
		writer, key := owner(ValuesSpace, e.Key)
		found[i] = Value{key, writer, e}
	}
	precedence := func(v Value) int64 {
		switch v.Writer {
		case Fleet:
			return -1
		case Coordinator:
			return 0
		}
		return v.Created
	}
	slices.SortFunc(found, func(a, b Value) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(precedence(a), precedence(b)))
	})
	return found
}

func prevailing(all []Value) []Value {
	return slices.CompactFunc(all, func(a, b Value) bool { return a.Key == b.Key })
}

// Values returns the prevailing value of each key with a prefix, in order.
func (s *Store) Values(ctx context.Context, reader Reader, prefix string) ([]Value, error) {
	snapshot, err := s.trusted(s.read(ctx, reader, ValuesSpace, prefix, valueOrder))
	return prevailing(values(snapshot.Entries)), err
}

// Value returns the prevailing value of a key, or nil.
func (s *Store) Value(ctx context.Context, reader Reader, key string) (*Value, error) {
	found, err := s.Values(ctx, reader, SelectKey(key))
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// AllValues returns all values of a key, the prevailing one first, also from a store in
// doubt. It is for a writer, which cannot write while stale is set.
func (s *Store) AllValues(ctx context.Context, reader Reader, key string) (all []Value, stale, err error) {
	snapshot, _, err := s.read(ctx, reader, ValuesSpace, SelectKey(key), valueOrder)
	return values(snapshot.Entries), snapshot.Stale, err
}

// ListValues is [Store.Values] for a command that asks once.
func (s *Store) ListValues(ctx context.Context, prefix string) ([]Value, error) {
	snapshot, err := s.List(ctx, ValuesSpace)
	return slices.DeleteFunc(prevailing(values(snapshot.Entries)), func(v Value) bool { return !strings.HasPrefix(v.Key, prefix) }), err
}

// SetValue gives a key a value in the fleet's name, or with nil deletes it, in place
// of what any host has written. It reports whether the key had a value.
func (s *Store) SetValue(ctx context.Context, key string, value *string) (existed bool, err error) {
	if err := CheckKey(key); err != nil {
		return false, err
	}
	write := Delete(ValueKey(Fleet, key))
	if value != nil {
		if err := CheckValue(key, *value); err != nil {
			return false, err
		}
		write.Value = append([]byte{}, *value...)
	}
	snapshot, err := s.List(ctx, ValuesSpace)
	if err != nil {
		return false, err
	}
	writes := []Write{write}
	for _, v := range values(snapshot.Entries) {
		existed = existed || v.Key == key
		if v.Key == key && v.Writer != Fleet {
			writes = append(writes, Delete(v.Entry.Key))
		}
	}
	_, err = s.Commit(ctx, nil, writes...)
	return existed, err
}
