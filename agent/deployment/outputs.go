package deployment

import (
	"context"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/agent/session"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/outputs"
)

// noteOutputs is told by the runner of all outputs, and of the values that it has stored.
func (w *worker) noteOutputs(current map[string]cty.Value, stored map[string]session.Output) {
	values := make(map[string]outputs.Value, len(current))
	for name, value := range current {
		values[name] = outputs.Value{JSON: stored[name].Value, Sensitive: stored[name].Sensitive || value.ContainsMarked()}
	}
	w.outputs.Store(&values)
	w.waiter.Wake()
}

// publish shares the outputs of a release that has succeeded, so that other deployments
// never see those of one that is rolled back. It returns only what is worth waiting out.
func (w *worker) publish(ctx context.Context, order deploy.Order, state deploy.HostState) error {
	values := w.outputs.Load()
	if w.supervisor.part != cluster.HostPart || values == nil || !order.Final || order.Uninstall || state == deploy.HostUpdating {
		return nil
	}
	err := outputs.Publish(ctx, w.supervisor.Member.Host, w.waiter, w.name, order.Revision, *values)
	if err == nil || etcd.IsUnavailable(err) || ctx.Err() != nil {
		return err
	}
	if err.Error() != w.unpublished {
		w.unpublished = err.Error()
		w.emit(event.Event{Time: time.Now(), Type: event.Warning, Message: "the outputs are not published: " + w.unpublished})
	}
	return nil
}
