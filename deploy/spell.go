package deploy

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/secret"
)

// spell is the time that one coordinator spends in one phase of an update. No clock is
// compared with another's, so a successor soaks for the whole time again.
type spell struct {
	position
	began, judged time.Time
	cancel        context.CancelFunc
	// hookFailure is set once the phase's command has ended, and is empty for success.
	hookFailure atomic.Pointer[string]
}

type position struct {
	id    string
	state State
	phase Phase
	wave  int
}

func (c *coordinator) spellOf(ctx context.Context, d Deployment) *spell {
	u := d.Update
	at := position{u.ID, u.State, u.Phase, u.Wave}
	if s := c.spells[d.Name]; s != nil && s.position == at {
		return s
	}
	c.endSpell(d.Name)
	ctx, cancel := context.WithCancel(ctx)
	s := &spell{position: at, began: time.Now(), cancel: cancel}
	if c.spells[d.Name] = s; u.Phase == BeforePhase || u.Phase == AfterPhase {
		c.hooks.Go(func() {
			failure := ""
			if err := c.runHook(ctx, d); err != nil {
				failure = secret.Process.Scrub(err.Error())
			}
			if ctx.Err() == nil {
				s.hookFailure.Store(&failure)
				c.waiter.Wake()
			}
		})
	}
	return s
}

func (c *coordinator) endSpell(name string) {
	if s := c.spells[name]; s != nil {
		s.cancel()
		delete(c.spells, name)
	}
}

// runHook waits out an outage of the store, which is no failure of the command.
func (c *coordinator) runHook(ctx context.Context, d Deployment) error {
	u, w := d.Update, etcd.NewWaiter()
	env := map[string]string{"TEND_DEPLOYMENT": d.Name, "TEND_REVISION": strconv.Itoa(u.Revision), "TEND_PREVIOUS_REVISION": strconv.Itoa(u.From)}
	for {
		revision, err := GetAbridged(ctx, c.Store, d.Name, u.Revision)
		if err == nil {
			err = c.workshop.RunHook(ctx, revision, u.Rollout.Workflow, u.Phase, env)
		}
		if !etcd.IsUnavailable(err) || !w.Wait(ctx, time.Time{}, err) {
			return err
		}
	}
}
