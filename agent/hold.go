package agent

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tend/tend/agent/internal/holds"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/ask"
)

// rehold gives the program the holds that the state directory has for it.
func (s *session) rehold() error {
	s.reholding.Lock()
	defer s.reholding.Unlock()
	for _, source := range []string{holds.Host, holds.Fleet} {
		list, err := holds.Read(s.StateDir, source)
		if err != nil {
			return err
		}
		s.program.SetHolds(source, list.For(s.identity))
	}
	return nil
}

// holdsPatience is how long a start waits for a store that is silent.
const holdsPatience = 2 * time.Second

// catchUpOnHolds learns of those that the fleet placed while no agent ran here. If the
// store is away, the last ones that it gave stay in force.
func (m *member) catchUpOnHolds(ctx context.Context, stateDir string) (err error) {
	if m.Embedded() {
		return nil
	}
	m.caughtUp.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, holdsPatience)
		defer cancel()
		w := etcd.NewWaiter()
		defer w.Close()
		if orders, away := m.Read(ctx, w, etcd.OrdersPrefix); away == nil {
			err = m.copyHolds(orders, stateDir)
		}
	})
	return err
}

func (m *member) copyHolds(orders etcd.Snapshot, stateDir string) error {
	list, err := etcd.Decode[holds.List](orders.Get(etcd.HoldsKey))
	if err != nil {
		return err
	}
	list = list.Without(func(r status.Placed) bool { return r.Host != "" && r.Host != m.Name() })
	if have, err := holds.Read(stateDir, holds.Fleet); err != nil || have.Equal(list) {
		return err
	}
	return holds.Update(stateDir, holds.Fleet, func(holds.List) holds.List { return list })
}

// takeOrders follows the fleet's holds, and answers its questions. The holds come first,
// so an answer to a later question proves that they are in force.
func (m *member) takeOrders(ctx context.Context, o Options) {
	if m.Embedded() {
		return
	}
	w := etcd.NewWaiter()
	defer w.Close()
	var unheeded error
	answerer := ask.Answerer{Host: m.Host, Respond: func(ctx context.Context, body []byte) []byte {
		var q status.Question
		var a status.Answer
		if a.Fail(errors.Join(unheeded, json.Unmarshal(body, &q))); a.Errors == nil {
			a = Ask(ctx, o.StateDir, q)
		}
		encoded, _ := json.Marshal(a) // plain fields
		return encoded
	}}
	for heeded := int64(-1); ; {
		orders, err := m.Read(ctx, w, etcd.OrdersPrefix)
		if revision := orders.Get(etcd.HoldsKey).Revision(); err == nil && revision != heeded {
			told := unheeded != nil
			if unheeded = m.heed(ctx, orders, o.StateDir); unheeded == nil {
				heeded = revision
			} else if !told && ctx.Err() == nil {
				o.warn("the fleet's holds cannot be followed: " + unheeded.Error())
			}
		}
		if err == nil && orders.Stale == nil && m.Admitted(ctx, w) == nil {
			err = answerer.Answer(ctx, orders)
		}
		if !w.Wait(ctx, time.Time{}, errors.Join(err, unheeded)) {
			return
		}
	}
}

func (m *member) heed(ctx context.Context, orders etcd.Snapshot, stateDir string) error {
	if err := m.copyHolds(orders, stateDir); err != nil {
		return err
	}
	if a := Ask(ctx, stateDir, status.Question{Rehold: true}); a.Errors != nil {
		return errors.New(a.Errors[0])
	}
	return nil
}
