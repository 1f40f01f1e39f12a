package ask

import (
	"context"
	"maps"
	"strings"

	"github.com/tend/tend/etcd"
)

// Answerer is a host's side. It answers each question once, and removes the answer when
// the question has gone.
type Answerer struct {
	Host    *etcd.Host
	Respond func(ctx context.Context, body []byte) []byte

	// answered is nil until what an earlier process left has been read.
	answered map[string]bool
}

// Answer takes the records under [etcd.OrdersPrefix], each time that they change.
func (a *Answerer) Answer(ctx context.Context, orders etcd.Snapshot) error {
	own := answersOf(a.Host.Name())
	if a.answered == nil {
		left, err := a.Host.List(ctx, own)
		if err != nil {
			return err
		}
		a.answered = map[string]bool{}
		for _, e := range left.Entries {
			a.answered[strings.TrimPrefix(e.Key, own)] = true
		}
	}
	for id := range maps.Clone(a.answered) {
		if orders.Get(etcd.QuestionsPrefix+id) == nil {
			if _, err := a.Host.Commit(ctx, nil, etcd.Delete(own+id)); err != nil {
				return err
			}
			delete(a.answered, id)
		}
	}
	for _, e := range orders.Under(etcd.QuestionsPrefix) {
		id := strings.TrimPrefix(e.Key, etcd.QuestionsPrefix)
		q, err := etcd.Decode[question](e)
		if err != nil || a.answered[id] || q.Host != "" && q.Host != a.Host.Name() {
			continue
		}
		if _, err := a.Host.Commit(ctx, nil, etcd.Put(own+id, seal(q, a.Respond(ctx, q.Body)))); err != nil {
			return err
		}
		a.answered[id] = true
	}
	return nil
}
