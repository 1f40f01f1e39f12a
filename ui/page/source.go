package page

import (
	"context"
	"fmt"
	"time"

	"github.com/tend/tend/agent/control"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
)

// source is the programs of one host.
type source interface {
	ask(context.Context, status.Question) (status.Answer, error)
	// revision and pause are those of a [tab].
	revision(context.Context) (string, error)
	pause() time.Duration
}

func revisionOf(id status.Identity, states, graph uint64, errors []string) string {
	return fmt.Sprintf("-%x.%x.%x.%x", id.Since.UnixMicro(), states, graph, len(errors))
}

// ownPrograms run in this process.
type ownPrograms struct{ *status.Set }

func (o ownPrograms) ask(_ context.Context, q status.Question) (all status.Answer, err error) {
	for _, p := range o.Programs() {
		all.Add(p.Answer(q))
	}
	return all, all.Err()
}

func (o ownPrograms) revision(context.Context) (string, error) {
	revision := "r"
	for _, p := range o.Programs() {
		states, graph := p.Versions()
		revision += revisionOf(p.Identity, states, graph, p.Errors())
	}
	return revision, nil
}

func (ownPrograms) pause() time.Duration { return pollInterval }

// hostPrograms are asked through the store.
type hostPrograms struct {
	store *etcd.Store
	host  string
}

func (h hostPrograms) ask(ctx context.Context, q status.Question) (status.Answer, error) {
	return control.Client{Store: h.store, Host: h.host}.Ask(ctx, q)
}

// revision leaves it to the view to tell why a host does not answer, and so keeps the way back.
func (h hostPrograms) revision(ctx context.Context) (string, error) {
	a, err := h.ask(ctx, status.Question{Status: true})
	revision := fmt.Sprint("r", err == nil)
	for _, s := range a.Statuses {
		revision += revisionOf(s.Identity, s.Version, s.GraphVersion, s.Errors)
	}
	return revision, nil
}

// pause is long, since every host of the fleet hears of each question.
func (hostPrograms) pause() time.Duration { return 5 * pollInterval }
