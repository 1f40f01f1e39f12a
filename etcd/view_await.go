package etcd

import (
	"context"
	"slices"
	"strings"

	"github.com/tend/tend/internal/wait"
)

// awaitViews waits until the views of the keys have reached a revision.
func (s *Store) awaitViews(ctx context.Context, keys []string, revision int64) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, v := range s.openViews() {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, v.prefix) }) {
			v.await(ctx, revision)
		}
	}
}

// awaitView waits until the view of a prefix, if there is one, is past a revision.
func (s *Store) awaitView(ctx context.Context, prefix string, revision int64) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if v := s.viewOf(prefix); v != nil {
		v.await(ctx, revision+1)
	}
}

// behind returns what to wait on, or nil if the view has the revision or will not get it.
func (v *view) behind(revision int64) <-chan struct{} {
	v.notifying.Lock()
	defer v.notifying.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.snapshot.Revision >= revision || v.snapshot.Stale != nil {
		return nil
	}
	if v.moved == nil {
		v.moved = make(chan struct{})
	}
	return v.moved
}

func (s *Store) viewOf(prefix string) *view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.views[prefix]
}

func (v *view) await(ctx context.Context, revision int64) {
	for moved := v.behind(revision); moved != nil && wait.For(ctx, moved) == nil; {
		moved = v.behind(revision)
	}
}
