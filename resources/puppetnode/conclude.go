package puppetnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/resources/puppetnode/internal/round"
)

const (
	// toleratedPause is how long an agent leaves the hosts that max_failures lets fail.
	toleratedPause = 5 * time.Minute
	mostNamed      = 20
)

// conclude gives the resource's verdict. A plan knows only of the hosts that are absent.
func (c *check) conclude(ctx context.Context) error {
	result := outputs{Status: map[string]string{}, Ready: []string{}, Failed: []string{}}
	var problems, ranInVain []string
	for _, host := range c.hosts {
		status := c.memo.Status[host]
		state, known := c.states[host]
		if c.memo.isSpared(host) {
			state, known = round.State{Status: status, Detail: "see its last run"}, true
		}
		if result.Status[host] = string(status); status == round.Ready {
			result.Ready = append(result.Ready, host)
		} else if known {
			result.Failed, problems = append(result.Failed, host), append(problems, c.explain(ctx, host, state))
			if !state.Absent {
				ranInVain = append(ranInVain, host)
			}
		}
	}
	c.run.Output(result)
	isTolerated := len(result.Failed) <= c.MaxFailures
	c.lookAhead(isTolerated && problems != nil, ranInVain)
	if err := c.run.State().Remember(c.memo); err != nil || problems == nil {
		return err
	}
	summary := fmt.Sprintf("Puppet has no successful run on %d of %d hosts", len(problems), len(c.hosts))
	if len(problems) > mostNamed {
		problems = append(problems[:mostNamed], fmt.Sprintf("and %d more", len(problems)-mostNamed))
	}
	if !isTolerated {
		return errors.New(summary + "\n" + strings.Join(problems, "\n"))
	}
	if len(c.states) > 0 {
		c.run.Warn("%s, which max_failures allows\n%s", summary, strings.Join(problems, "\n"))
	}
	return nil
}

// explain also has the resource checked again when an absent host comes.
func (c *check) explain(ctx context.Context, host string, state round.State) string {
	if state.Absent && !c.isLocal {
		_, _ = c.host.ReadPart(ctx, c.run.Worker(), etcd.HostsSpace, etcd.HostPrefix(host)) // only to subscribe
	}
	return fmt.Sprintf("%s: %s: %s", host, state.Status, strings.ReplaceAll(state.Detail, "\n", "\n  "))
}

// lookAhead settles when an agent checks again.
func (c *check) lookAhead(hasTolerated bool, ranInVain []string) {
	next, again := c.nextInterval(), cmp.Or(c.memo.Respite.Until, time.Now().Add(toleratedPause).UTC())
	if c.memo.Respite = (respite{}); hasTolerated && ranInVain != nil {
		c.memo.Respite = respite{Hosts: ranInVain, Until: again, Process: c.process()}
	}
	if hasTolerated && (next.IsZero() || again.Before(next)) {
		next = again
	}
	if a, watched := c.run.State().Kept().(*alarm); watched {
		a.set(next)
	}
}

// alarm has an agent check again at a time that each check sets.
type alarm struct {
	ring func()

	mu    sync.Mutex
	timer *time.Timer
}

func (n *puppetNode) Watch(w resource.Watch) {
	w.Subscribe(func(poll func()) (cancel func()) {
		a := &alarm{ring: poll}
		w.Keep(a)
		return func() { a.set(time.Time{}) }
	})
}

func (a *alarm) set(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
	}
	if !at.IsZero() {
		a.timer = time.AfterFunc(time.Until(at), a.ring)
	}
}
