package resource

import (
	"encoding/json"
)

// Upgrade lets a kind rewrite what a journal of format 1 holds, where each resource had
// originals of its own. What it writes becomes durable all at once.
type Upgrade interface {
	// States returns what is stored under the keys of one space of things.
	States(space string) ([]LegacyState, error)
	// StatesByAddress returns what is stored of the resources of a kind that have a memo,
	// and whose identity is their address. They have no Key.
	StatesByAddress(kind string) ([]LegacyState, error)
	// Move makes one of a state's originals or previous states that of a thing, in place of
	// any that this has. Without [Original.Content] it keeps its own.
	Move(from LegacyState, saved Saved, as Original) error
	Drop(Saved)
	// Preserve saves the original of a thing that has none.
	Preserve(Original) error
	// Touch notes that the resource has changed a thing.
	Touch(by LegacyState, thing Thing)
	// Remember is [State.RememberOf].
	Remember(thing Thing, memo any) error
	// SetMemo replaces the resource's own memo, or drops it for nil.
	SetMemo(of LegacyState, memo json.RawMessage)
}

// LegacyState is what such a journal has of one resource.
type LegacyState struct {
	Key Thing
	// JournalKey is where it is stored.
	JournalKey string
	// Resource is nil if there is no record.
	Resource            Resource
	Originals, Previous []Saved
	Memo                json.RawMessage
}
