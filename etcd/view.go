package etcd

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tend/tend/internal/broadcast"
)

// Reader is whoever reads from a view and must hear when the answer changes. A
// resource's run is one, and a [Waiter] is another.
type Reader interface {
	// Subscribe starts a subscription, which the reader cancels once it has read again.
	Subscribe(subscribe func(changed func()) (cancel func()))
	// Idle runs a wait.
	Idle(wait func())
}

// view is a copy of the records under a prefix, kept by one watch for all readers.
// It outlasts the store's absence, and so do its readers' last good values.
type view struct {
	store  *Store
	prefix string
	// orderOf gives the text by which records are sorted and readers choose them.
	orderOf func(key string) string
	stop    context.CancelFunc
	tried   chan struct{} // closed once there are records or an error
	readers int           // guarded by the store's lock

	// notifying is held from a change until all its readers have been told, so that none
	// acts on it while another still counts as up to date.
	notifying sync.Mutex

	mu         sync.Mutex
	snapshot   Snapshot
	loaded     bool
	generation generation
	restart    context.CancelFunc
	moved      chan struct{}                  // closed at the next change, if anyone waits
	listeners  map[string]*broadcast.Notifier // by the prefix of the order
}

// Read returns the records under a prefix, from memory once they have been listed.
// While the store is out of reach it gives the last ones, marked as stale. It fails
// if it has none, or the store is in doubt.
func (s *Store) Read(ctx context.Context, reader Reader, prefix string) (Snapshot, error) {
	return s.trusted(s.read(ctx, reader, prefix, "", nil))
}

// ReadPart is [Store.Read] for the keys that begin with part, through the view of a
// shorter prefix, which the readers of many parts share.
func (s *Store) ReadPart(ctx context.Context, reader Reader, prefix, part string) (Snapshot, error) {
	return s.trusted(s.read(ctx, reader, prefix, part, nil))
}

// ReadOwn is [Store.Read] for what a host has written itself, and writes again to a
// store that is in doubt.
func (s *Store) ReadOwn(ctx context.Context, reader Reader, prefix string) (Snapshot, error) {
	snapshot, _, err := s.read(ctx, reader, prefix, "", nil)
	return snapshot, err
}

func (s *Store) trusted(snapshot Snapshot, from generation, err error) (Snapshot, error) {
	if doubt := s.Doubt(); doubt != nil {
		return Snapshot{}, doubt
	}
	if err == nil && from != s.trust.last().generation {
		err = &UnavailableError{Reason: "reading " + s.String() + " again", until: time.Now().Add(s.patience())}
	}
	return snapshot, err
}

func (s *Store) read(ctx context.Context, reader Reader, prefix, part string, orderOf func(string) string) (Snapshot, generation, error) {
	v := s.openView(prefix, orderOf)
	if v == nil {
		return Snapshot{}, 0, errClosed
	}
	awaitFirst(ctx, reader, v.tried)
	reader.Subscribe(func(changed func()) (cancel func()) { return v.listen(part, changed) })
	v.notifying.Lock()
	defer v.notifying.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.loaded:
		return Snapshot{slices.Clone(v.snapshot.Under(part)), v.snapshot.Revision, v.snapshot.Stale}, v.generation, nil
	case v.snapshot.Stale != nil:
		return Snapshot{}, 0, v.snapshot.Stale
	}
	return Snapshot{}, 0, context.Cause(ctx)
}

func (s *Store) openView(prefix string, orderOf func(string) string) *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	if s.views[EpochKey] == nil {
		s.newView(EpochKey, nil).readers++ // it tells of a change of trust, and so never closes
	}
	v := s.views[prefix]
	if v == nil {
		v = s.newView(prefix, orderOf)
	}
	v.readers++
	return v
}

func (s *Store) newView(prefix string, orderOf func(string) string) *view {
	if orderOf == nil {
		orderOf = func(key string) string { return key }
	}
	ctx, stop := context.WithCancel(s.ctx)
	v := &view{store: s, prefix: prefix, orderOf: orderOf, stop: stop, tried: make(chan struct{}), listeners: map[string]*broadcast.Notifier{}}
	s.views[prefix] = v
	s.tasks.Go(func() { v.follow(ctx) })
	return v
}

func (v *view) listen(part string, changed func()) (cancel func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.listeners[part] == nil {
		v.listeners[part] = &broadcast.Notifier{}
	}
	listeners := v.listeners[part]
	remove := listeners.Listen(changed)
	return func() {
		v.mu.Lock()
		remove()
		if listeners.IsEmpty() && v.listeners[part] == listeners {
			delete(v.listeners, part)
		}
		v.mu.Unlock()

		v.store.mu.Lock()
		defer v.store.mu.Unlock()
		v.readers--
		if v.readers == 0 {
			delete(v.store.views, v.prefix)
			v.stop()
		}
	}
}

// change edits the view and then tells its readers: those of the orders that edit
// returns, or all of them.
func (v *view) change(edit func() (orders []string, all bool)) {
	v.notifying.Lock()
	defer v.notifying.Unlock()
	v.mu.Lock()
	orders, all := edit()
	concerned := map[string]*broadcast.Notifier{}
	for _, order := range orders {
		for end := range len(order) + 1 {
			if set := v.listeners[order[:end]]; set != nil {
				concerned[order[:end]] = set
			}
		}
	}
	if all {
		concerned = v.listeners
	}
	var listeners []func()
	for _, set := range concerned {
		listeners = append(listeners, set.Listeners()...)
	}
	if v.moved != nil {
		close(v.moved)
		v.moved = nil
	}
	closeOnce(v.tried)
	v.mu.Unlock()
	for _, listener := range listeners {
		listener()
	}
}

func (s *Store) openViews() []*view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.views))
}
