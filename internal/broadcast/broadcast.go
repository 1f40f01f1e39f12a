// Package broadcast tells listeners that something has changed.
package broadcast

import (
	"sync"
)

// Notifier is a set of listeners. The zero value is ready to use.
type Notifier struct {
	mu        sync.Mutex
	listeners map[*func()]struct{}
}

// Listen adds a listener, which may still be called just after its cancellation.
func (n *Notifier) Listen(changed func()) (cancel func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[*func()]struct{}{}
	}
	n.listeners[&changed] = struct{}{}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.listeners, &changed)
	}
}

// Listeners returns the present ones, for a caller that chooses when to call them.
func (n *Notifier) Listeners() (listeners []func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for listener := range n.listeners {
		listeners = append(listeners, *listener)
	}
	return listeners
}

// IsEmpty reports whether nobody listens.
func (n *Notifier) IsEmpty() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.listeners) == 0
}

// Notify calls the listeners, with no lock held.
func (n *Notifier) Notify() {
	for _, listener := range n.Listeners() {
		listener()
	}
}
