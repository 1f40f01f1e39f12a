package engine

import (
	"slices"

	"github.com/tend/tend/engine/spec"
)

// request says by which edges the refresh that a resource is owed has come. It is
// kept only where there are reload edges. When in doubt, the refresh is a full one.
type request uint8

const (
	reloadOnly request = iota + 1
	fullRefresh
)

// reloadSuffices looks at the note as it is now, which is written only after the run is made.
func (r *run) reloadSuffices() bool {
	p := r.program
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	return p.notes[journalKey(r.vertex.Address)].Request == reloadOnly
}

// noteRequest is called before the pending refresh is journaled.
func (p *Program) noteRequest(n, source *node) {
	if !slices.ContainsFunc(n.vertex.After, func(e spec.Edge) bool { return e.Reload }) {
		p.amendNote(n.state.Name, func(note *note) { note.Request = 0 })
		return
	}
	p.amendNote(n.state.Name, func(note *note) {
		if source != nil && onlyReloads(source.vertex, n.vertex) && (note.Request == reloadOnly || note.Request == 0 && !note.isRefreshDue()) {
			note.Request = reloadOnly
		} else {
			note.Request = fullRefresh
		}
	})
}

func onlyReloads(source, listener *spec.Vertex) bool {
	return slices.Contains(listener.After, spec.Edge{Address: source.Address, Refresh: true, Reload: true}) &&
		!slices.Contains(listener.After, spec.Edge{Address: source.Address, Refresh: true}) &&
		!slices.Contains(source.Before, spec.Edge{Address: listener.Address, Refresh: true})
}
