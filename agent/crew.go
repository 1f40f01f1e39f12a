package agent

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/broadcast"
)

// crew runs one part of every deployment that is ordered: the host's, or the cluster's.
type crew struct {
	Options
	part cluster.Part
	// engine is the host's one. Cluster parts each have their own, since what they
	// leave to the hosts would conflict.
	engine  *engine.Engine
	driving func(etcd.Reader) bool
	// read returns what the store says to this part.
	read func(context.Context, etcd.Reader) (deploy.Inbox, error)
	// fail ends the agent.
	fail func(error)

	waiter *etcd.Waiter
	// moved tells of a change in the units or their reports.
	moved   broadcast.Notifier
	working sync.WaitGroup

	mu    sync.Mutex
	units map[string]*unit
}

func newCrew(o Options, part cluster.Part, fail func(error)) *crew {
	return &crew{Options: o, part: part, fail: fail, waiter: etcd.NewWaiter(), units: map[string]*unit{}}
}

// root holds a directory for each deployment that is run.
func (c *crew) root() string {
	stateDir, _ := filepath.Abs(c.StateDir) // a session reports what is wrong with it
	if c.part == cluster.ClusterPart {
		return filepath.Join(stateDir, agentDir, "coordinated")
	}
	return filepath.Join(stateDir, agentDir, "deployed")
}

func (c *crew) unit(name string) *unit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.units[name]
}

// run starts a unit for each deployment that has something for this part, until the context
// ends. Then it waits for the units.
func (c *crew) run(ctx context.Context) {
	defer c.waiter.Close()
	defer c.working.Wait()
	c.resume(ctx)
	var trouble string
	for more := true; more; {
		inbox, err := c.read(ctx, c.waiter)
		if err == nil {
			wanted, unreadable := inbox.Wanted()
			for _, name := range wanted {
				if c.unit(name) == nil {
					c.start(ctx, name)
				}
			}
			if unreadable != nil && unreadable.Error() != trouble && c.part == cluster.HostPart {
				trouble = unreadable.Error()
				c.warn(trouble)
			}
			err = inbox.Err()
		}
		if c.part == cluster.HostPart {
			c.noteReadiness(err == nil)
		}
		more = c.waiter.Wait(ctx, time.Time{}, err)
	}
}

// resume starts what ran before, ahead of anything that may claim the same things.
// No job starts until all are loaded, or one would purge the files of another.
func (c *crew) resume(ctx context.Context) {
	if c.engine != nil {
		defer c.engine.Pause()()
	}
	entries, _ := os.ReadDir(c.root()) // there is none at first
	var resumed []*unit
	for _, entry := range entries {
		resumed = append(resumed, c.start(ctx, entry.Name()))
	}
	for _, u := range resumed {
		<-u.tried
	}
}

func (c *crew) start(ctx context.Context, name string) *unit {
	u := newUnit(c, name)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.units[name] = u
	c.working.Go(func() {
		u.run(ctx)
		c.mu.Lock()
		delete(c.units, name)
		c.mu.Unlock()
		c.waiter.Wake()
	})
	return u
}

// noteReadiness makes the host ready once all of its deployments have converged, and
// until one fails. Without the store, it cannot know that it has them all.
func (c *crew) noteReadiness(informed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	converged, failing := informed || len(c.units) > 0, false
	for _, u := range c.units {
		switch _, health := u.standing.current(); health.State {
		case deploy.HostFailed:
			failing = true
		case deploy.HostUpdating:
			converged = false
		}
	}
	if failing || converged {
		c.member.SetReady(!failing)
	}
}

// serveDeployments runs the deployments that are aimed at the host, and answers previews.
func (o Options) serveDeployments(ctx context.Context, fail func(error)) {
	c := newCrew(o, cluster.HostPart, fail)
	c.engine = newEngine(o, purpose{watch: true})
	defer c.engine.Close()
	_ = os.RemoveAll(o.scratch(previewsDir)) // a crash may have left some
	c.working.Go(func() { deploy.Answer(ctx, o.member.Host, c.preview) })
	c.read = func(ctx context.Context, reader etcd.Reader) (deploy.Inbox, error) {
		return deploy.ReadInbox(ctx, o.member.Host, reader)
	}
	c.run(ctx)
}

// withFreshKinds returns the options for another engine of the member.
func (o Options) withFreshKinds() Options {
	o.Kinds = o.Fleet.NewKinds(o.member.Host)
	return o
}
