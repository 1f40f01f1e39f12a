package cloud

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// A batch starts once nobody has joined it for quietTime, or has been open for maxQuietTimes of those.
const (
	quietTime     = 2 * time.Millisecond
	maxQuietTimes = 50
)

// shared turns reads that come together into one. Each caller gets the result of
// a read that began after it asked, so sharing makes nothing staler.
type shared[V any] struct {
	read func(ctx context.Context, keys []string) (map[string]V, error)

	mu      sync.Mutex
	next    *batch[V]
	reading bool
}

type batch[V any] struct {
	keys    map[string]bool
	waiting int
	ctx     context.Context // ends when nobody waits any more
	cancel  context.CancelFunc

	done  chan struct{}
	found map[string]V
	err   error
}

// get returns at least the keys that exist. The result is shared, and must not be modified.
func (s *shared[V]) get(ctx context.Context, keys ...string) (map[string]V, error) {
	r := s.join(keys)
	defer s.leave(r)
	select {
	case <-r.done:
		return r.found, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *shared[V]) join(keys []string) *batch[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil || s.next.waiting == 0 {
		s.next = &batch[V]{keys: map[string]bool{}, done: make(chan struct{})}
		s.next.ctx, s.next.cancel = context.WithCancel(context.Background())
	}
	s.next.waiting++
	for _, key := range keys {
		s.next.keys[key] = true
	}
	if !s.reading {
		s.reading = true
		go s.serve()
	}
	return s.next
}

func (s *shared[V]) leave(r *batch[V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.waiting--
	if r.waiting == 0 {
		r.cancel()
	}
}

func (s *shared[V]) serve() {
	for r := s.take(); r != nil; r = s.take() {
		r.found, r.err = s.read(r.ctx, slices.Sorted(maps.Keys(r.keys)))
		close(r.done)
	}
}

// take closes the next batch to newcomers and returns it, or nil to end the serving.
func (s *shared[V]) take() *batch[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	for waits, seen := 0, 0; s.next != nil && s.next.waiting > seen && waits < maxQuietTimes; waits++ {
		seen = s.next.waiting
		s.mu.Unlock()
		time.Sleep(quietTime)
		s.mu.Lock()
	}
	r := s.next
	s.next, s.reading = nil, r != nil
	return r
}
