package file

import (
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/tend/tend/engine/resource"
)

// A beacon is a file in /proc that wakes whoever polls it when what it shows has
// changed. All of its listeners share one descriptor.
type beacon struct {
	path string

	mu        sync.Mutex
	file      *os.File
	listeners map[*func()]bool
}

func (b *beacon) watch(w resource.Watch) {
	w.Subscribe(func(poll func()) (cancel func()) {
		if !b.add(&poll) {
			w.Entry(b.path) // which is polled
		}
		return func() { b.remove(&poll) }
	})
}

func (b *beacon) add(listener *func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file == nil {
		file, err := os.Open(b.path)
		if err != nil {
			return false
		}
		b.file, b.listeners = file, map[*func()]bool{}
		go b.follow(file)
	}
	b.listeners[listener] = true
	return true
}

func (b *beacon) remove(listener *func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.listeners, listener); len(b.listeners) == 0 && b.file != nil {
		// Close waits for follow, which may wait for a lock that the caller holds.
		go func(file *os.File) { _ = file.Close() }(b.file)
		b.file = nil
	}
}

// follow never reads. Each change wakes the runtime's poller, which calls the
// function again until the file is closed.
func (b *beacon) follow(file *os.File) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) (done bool) {
			b.mu.Lock()
			listeners := slices.Collect(maps.Keys(b.listeners))
			b.mu.Unlock()
			for _, poll := range listeners {
				(*poll)()
			}
			return false
		})
	}
}
