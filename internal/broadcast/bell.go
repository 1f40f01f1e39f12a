// Package broadcast tells listeners that something has changed.
package broadcast

import (
	"maps"
	"slices"
	"sync"
)

// Bell has listeners. The zero value is ready to use.
type Bell struct {
	mu        sync.Mutex
	listeners map[*func()]struct{}
}

// Listen adds a listener, which may still be called just after its cancellation.
func (b *Bell) Listen(changed func()) (cancel func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners == nil {
		b.listeners = map[*func()]struct{}{}
	}
	b.listeners[&changed] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.listeners, &changed)
	}
}

// Tell calls the listeners, with no lock held.
func (b *Bell) Tell() {
	b.mu.Lock()
	listeners := slices.Collect(maps.Keys(b.listeners))
	b.mu.Unlock()
	for _, listener := range listeners {
		(*listener)()
	}
}
