package funcs

import (
	"reflect"

	"github.com/zclconf/go-cty/cty"
)

// An identity is the memory that holds a collection's elements. Values never
// change, and the pointer keeps the memory from being used for another.
type identity struct {
	pointer any
	length  int
}

var memberCache cache[identity, map[string]bool]

// stringMembers returns the elements of a large, known, unmarked sequence of
// plain strings, or else nil. It remembers them, because go-cty sorts a set
// anew for every question about it, even its length.
func stringMembers(sequence cty.Value) map[string]bool {
	const worthKeeping, bytesEach = 32, 32
	id := identityOf(sequence)
	if id.length < worthKeeping {
		return nil
	}
	members, _ := memberCache.get(id, id.length*bytesEach, func() (map[string]bool, error) {
		members := map[string]bool{}
		for _, element := range sequence.Elements() {
			if !isPlainString(element) {
				return nil, nil
			}
			members[element.AsString()] = true
		}
		return members, nil
	})
	return members
}

// identityOf reads private fields, as go-cty has no other way to tell. Should
// they change, it returns the zero identity and only speed is lost.
func identityOf(sequence cty.Value) identity {
	storage := reflect.ValueOf(sequence).FieldByName("v")
	if storage.Kind() == reflect.Interface {
		storage = storage.Elem()
	}
	if storage.Kind() == reflect.Struct {
		storage = storage.FieldByName("vals")
	}
	if storage.Kind() != reflect.Slice && storage.Kind() != reflect.Map {
		return identity{}
	}
	return identity{storage.UnsafePointer(), storage.Len()}
}
