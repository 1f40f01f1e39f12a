package resource

import (
	"context"
	"time"
)

// Watch collects what a resource watches. Paths are absolute and need not exist.
// A watch only says "look again", so a spurious event does no harm.
type Watch interface {
	// Entry watches a name in its directory, without following a final link.
	Entry(path string)
	// Target watches a path and every link on the way to what it names.
	Target(path string)
	// Children watches a directory, as Target does, and its entries.
	Children(path string)
	// Tree watches a directory, as Target does, and everything below it.
	Tree(path string)

	// Go runs a source of events, such as a command, until its context ends. If it
	// returns before that, it is reported and started again, with backoff.
	Go(source func(ctx context.Context, changed func()) error)
	// Subscribe polls the resource whenever a shared source, such as a clock, calls poll.
	Subscribe(subscribe func(poll func()) (cancel func()))
	// Listen is Subscribe for a source that calls only when something has happened, which
	// counts as drift.
	Listen(subscribe func(changed func()) (cancel func()))
	// Every sets the pause between two polls, in place of the lifecycle's. Zero means no polls.
	Every(interval time.Duration)

	// Keep holds a value for [State.Kept] until the resource is edited. It is the place
	// for what a resource learns between its checks and need not store.
	Keep(value any)
	// Dir returns the directory of the module that holds the resource.
	Dir() string
}

// Kept returns what was given to [Watch.Keep]. A single run watches nothing, and gets a new value.
func Kept[T any](run Run) (value *T, watched bool) {
	value, watched = run.State().Kept().(*T)
	if !watched {
		value = new(T)
	}
	return value, watched
}
