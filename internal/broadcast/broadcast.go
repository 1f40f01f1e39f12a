// Package broadcast tells listeners that something has changed.
package broadcast

import (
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

// Listeners returns the present ones, for a caller that chooses when to call them.
func (b *Bell) Listeners() (listeners []func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for listener := range b.listeners {
		listeners = append(listeners, *listener)
	}
	return listeners
}

// IsEmpty reports whether nobody listens.
func (b *Bell) IsEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.listeners) == 0
}

// Tell calls the listeners, with no lock held.
func (b *Bell) Tell() {
	for _, listener := range b.Listeners() {
		listener()
	}
}
