// Package procwatch lets resources watch a file in /proc.
package procwatch

import (
	"os"
	"sync"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/broadcast"
	"github.com/tend/tend/internal/wait"
)

// A File follows a file in /proc that wakes whoever polls it when what it shows has
// changed. All of its listeners share one descriptor.
type File struct {
	Path      string
	listeners broadcast.Notifier

	mu   sync.Mutex
	file *os.File
}

// Watch has a resource checked whenever the file changes.
func (p *File) Watch(w resource.Watch) {
	w.Subscribe(func(changed func()) (cancel func()) {
		remove := p.listeners.Listen(changed)
		if !p.open() {
			w.Entry(p.Path) // which is polled
		}
		return func() {
			remove()
			p.closeIfUnused()
		}
	})
}

func (p *File) open() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file == nil {
		file, err := os.Open(p.Path)
		if err != nil {
			return false
		}
		p.file = file
		go wait.Poll(file, func(int) { p.listeners.Notify() })
	}
	return true
}

func (p *File) closeIfUnused() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if file := p.file; file != nil && p.listeners.IsEmpty() {
		// Close waits for a listener, which may wait for a lock that the caller holds.
		go func() { _ = file.Close() }()
		p.file = nil
	}
}
