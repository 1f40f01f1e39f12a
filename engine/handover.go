package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/tend/tend/engine/resource"
)

var _ resource.Handover = (*run)(nil)

func (r *run) HandsOver() bool {
	return r.program.engine.isAgent() && errors.Is(context.Cause(r.ctx), errStopped)
}

func (r *run) OnRefresh(heard func()) {
	e := r.program.engine
	e.mu.Lock()
	defer e.unlock()
	r.onRefresh = heard
	if r.refreshedAgain {
		e.afterUnlock(heard)
	}
}

// interruptWithRefresh tells the run of a resource with cluster scope that it has been refreshed again.
func (p *Program) interruptWithRefresh(n *node) {
	if n.runs == 0 || !n.vertex.HasClusterScope() {
		return
	}
	for r := range p.runs {
		if r.node != n {
			continue
		}
		r.refreshedAgain = true
		if r.onRefresh != nil {
			p.engine.afterUnlock(r.onRefresh)
		}
	}
}

func (r *run) RefreshMark() string {
	switch {
	case !r.isRefresh():
		return ""
	case r.cluster == nil:
		return "owed"
	}
	return fmt.Sprint("owed ", r.cluster.seen)
}
