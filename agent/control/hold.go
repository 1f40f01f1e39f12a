package control

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tend/tend/agent/internal/holds"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
)

// Hold places a hold, in the place of any on the same target, and returns how many
// resources it covers. By then it is in force wherever an agent runs. A hold on
// everything needs no agent, and waits for the next.
func (c Client) Hold(ctx context.Context, h status.Hold) (placed status.Placed, covered int, err error) {
	h.Source = c.source()
	placed = status.Placed{Hold: h, Host: c.Host, Program: c.Program, By: c.By}
	if h.Target == (status.Target{}) {
		err = c.checkHost(ctx)
	} else {
		err = c.checkTarget(ctx, h.Target)
	}
	if err != nil {
		return placed, 0, err
	}
	answers, err := c.change(ctx, &h.Target, func(list holds.List) holds.List {
		return append(list.Without(func(old status.Placed) bool { return c.placed(old) && old.Target == h.Target }), placed)
	})
	return placed, together(answers).Found, err
}

func (c Client) checkHost(ctx context.Context) error {
	if c.Host == "" {
		return nil
	}
	_, err := c.members(ctx)
	return err
}

func (c Client) checkTarget(ctx context.Context, target status.Target) error {
	if target.IsData() {
		return fmt.Errorf("%s is a data source, which only reads: hold the resources that use it", target.Address)
	}
	c.Warn = func(string) {} // the change will say it again
	answers, err := c.askRunning(ctx, status.Question{Find: &target})
	if err != nil {
		return err
	}
	return checkFound(target, answers)
}

// Lifting is what lifting holds comes to.
type Lifting struct {
	Lifted []status.Placed `json:"lifted"`
	// Hosts has the Freed and the Remaining of each.
	Hosts []status.Answer `json:"hosts"`
}

// Lifting finds the holds on a target, or for everything all holds, and what would
// change without them.
func (c Client) Lifting(ctx context.Context, target status.Target) (l Lifting, err error) {
	list, err := c.read(ctx)
	if err != nil {
		return l, err
	}
	all := target == status.Target{}
	l.Lifted = list.Without(func(h status.Placed) bool {
		if all {
			return c.Host != "" && h.Host != c.Host || c.Program != "" && h.Program != c.Program
		}
		return h.Target != target || !c.placed(h)
	})
	if len(l.Lifted) == 0 {
		return l, c.notHeld(ctx, target, list)
	}
	var q status.Question
	for _, h := range l.Lifted {
		q.Lifting = append(q.Lifting, h.Hold)
	}
	l.Hosts, err = c.ask(ctx, q)
	if err != nil && c.Store != nil && !errors.Is(err, etcd.ErrDenied) {
		c.Warn("what this overwrites cannot be shown: " + err.Error())
		return l, nil
	}
	return l, err
}

// Lift lifts just those holds, and so none that was placed since.
func (c Client) Lift(ctx context.Context, l Lifting) error {
	c.Warn = func(string) {} // it has been said
	_, err := c.change(ctx, nil, func(list holds.List) holds.List {
		for _, lifted := range l.Lifted {
			list = list.Without(func(h status.Placed) bool { return h.Same(lifted.Hold) })
		}
		return list
	})
	return err
}

func (c Client) notHeld(ctx context.Context, target status.Target, list holds.List) error {
	if c.Store == nil {
		fleet, _ := holds.Read(c.StateDir, holds.Fleet) // only for the message
		list = append(list, fleet...)
	}
	var others []string
	for _, h := range list.Without(func(status.Placed) bool { return false }) {
		others = append(others, h.String())
	}
	if others != nil {
		return fmt.Errorf("there is no such hold to lift from here. The holds are on: %s", strings.Join(others, "; "))
	}
	if target.Address != "" && !target.IsData() {
		if err := c.checkTarget(ctx, target); err != nil {
			return err
		}
	}
	return errors.New("nothing is held")
}

func (c Client) placed(h status.Placed) bool { return h.Host == c.Host && h.Program == c.Program }

func (c Client) source() string {
	if c.Store == nil {
		return holds.Host
	}
	return holds.Fleet
}

func (c Client) read(ctx context.Context) (holds.List, error) {
	if c.Store == nil {
		return holds.Read(c.StateDir, holds.Host)
	}
	snapshot, err := c.Store.List(ctx, etcd.HoldsKey)
	if err != nil {
		return nil, err
	}
	return etcd.Decode[holds.List](snapshot.Get(etcd.HoldsKey))
}

// change stores the holds, and then has the agents confirm them. A host of the fleet that
// does not will find them when it is back.
func (c Client) change(ctx context.Context, find *status.Target, change func(holds.List) holds.List) ([]status.Answer, error) {
	q := status.Question{Rehold: true, Find: find}
	if c.Store == nil {
		if err := holds.Update(c.StateDir, holds.Host, change); err != nil {
			return nil, fmt.Errorf("the holds cannot be stored: %w", err)
		}
		answers, err := c.ask(ctx, q)
		if err != nil {
			err = fmt.Errorf("the holds are stored, but may not be in force: %w", err)
		}
		return answers, err
	}
	if err := etcd.Update(ctx, c.Store, etcd.HoldsKey, func(list *holds.List) { *list = change(*list) }); err != nil {
		return nil, needingAdmin(err)
	}
	answers, err := c.ask(ctx, q)
	if err != nil {
		c.Warn("the holds are stored, but not yet in force: " + err.Error())
	}
	return answers, nil
}
