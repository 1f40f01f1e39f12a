package engine

import (
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// watchExtras is what only a few watches need, so the others do not pay for it.
type watchExtras struct {
	interval *time.Duration
	cancels  []func()
	kept     any
}

func (w *nodeWatch) needExtras() *watchExtras {
	if w.extras == nil {
		w.extras = &watchExtras{}
	}
	return w.extras
}

func (w *nodeWatch) Every(interval time.Duration) { w.needExtras().interval = &interval }

func (w *nodeWatch) Subscribe(subscribe func(poll func()) (cancel func())) {
	extras := w.needExtras()
	extras.cancels = append(extras.cancels, subscribe(func() { w.fire(sched.Poll) }))
}

func (w *nodeWatch) Listen(subscribe func(changed func()) (cancel func())) {
	extras := w.needExtras()
	extras.cancels = append(extras.cancels, subscribe(func() { w.fire(sched.Drift) }))
}

func (w *nodeWatch) Keep(value any) { w.needExtras().kept = value }

func (r *run) Kept() any {
	if w := r.node.watch; w != nil && w.extras != nil {
		return w.extras.kept
	}
	return nil
}

// pace tells the scheduler the interval from [Watch.Every]. Each run does that
// anew, since any new vertex brings the lifecycle's interval back.
func (n *node) pace() {
	if n.watch == nil || n.watch.extras == nil || n.watch.extras.interval == nil {
		return
	}
	n.program.engine.mu.Lock()
	defer n.program.engine.mu.Unlock()
	n.state.Spec.Poll = *n.watch.extras.interval
}
