package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/internal/broadcast"
)

// A coordinator that is hindered leaves its seat to others for asideTime. If none
// takes it, all may be hindered alike, and it stays for asideInterval.
const asideTime, asideInterval = time.Second, 30 * time.Second

// candidacy is this host's bid for one seat. It begins when a resource first needs
// the seat, and ends when none does.
type candidacy struct {
	placement spec.Placement
	withdraw  context.CancelFunc
	changed   broadcast.Notifier

	// The cluster's lock guards the rest.
	users    int
	term     context.Context
	denied   bool
	resign   context.CancelFunc
	resigned time.Time
}

// stand makes the run a user of a candidacy, and returns the term, if there is one.
func (c *Cluster) stand(run resource.Run, seat string, placement spec.Placement) (term context.Context, standing bool) {
	key, former := c.keys()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, false
	}
	bid := c.candidacies[seat]
	if bid == nil {
		ctx, withdraw := context.WithCancel(c.ctx)
		bid = &candidacy{placement: placement, withdraw: withdraw}
		c.candidacies[seat] = bid
		c.tasks.Go(func() { c.campaign(ctx, bid, seat, key, former) })
	}
	bid.users++
	run.Worker().Subscribe(func(changed func()) func() {
		cancel := bid.changed.Listen(changed)
		return func() {
			cancel()
			c.mu.Lock()
			defer c.mu.Unlock()
			if bid.users--; bid.users == 0 {
				delete(c.candidacies, seat)
				bid.withdraw()
			}
		}
	})
	if bid.term != nil && bid.term.Err() == nil {
		return bid.term, true
	}
	return nil, !bid.denied
}

func (c *Cluster) campaign(ctx context.Context, bid *candidacy, seat, key string, former []string) {
	for ctx.Err() == nil {
		round, resign := context.WithCancel(ctx)
		set := func(term context.Context, denied bool) {
			c.mu.Lock()
			bid.term, bid.denied, bid.resign = term, denied, resign
			c.mu.Unlock()
			bid.changed.Notify()
		}
		err := c.Host.Campaign(round, seat, c.ID, func(term context.Context) {
			if err := c.inherit(term, key, former); err != nil {
				if term.Err() == nil && !etcd.IsUnavailable(err) {
					c.Warn("this host cannot coordinate: " + err.Error())
				}
				resign()
				return
			}
			set(term, false)
			<-term.Done()
			set(nil, false)
		})
		if resign(); errors.Is(err, etcd.ErrDenied) {
			set(nil, true)
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(asideTime):
		}
	}
}

// standAside gives up each seat whose work a failure of this host's own holds up,
// since on another host it may go on.
func (c *Cluster) standAside() {
	c.mu.Lock()
	held := slices.DeleteFunc(slices.Collect(maps.Values(c.candidacies)), func(bid *candidacy) bool {
		return bid.term == nil || time.Since(bid.resigned) < asideInterval
	})
	c.mu.Unlock()
	for _, bid := range held {
		if c.program.BlocksCluster(bid.placement) {
			c.mu.Lock()
			bid.resigned = time.Now()
			bid.resign()
			c.mu.Unlock()
			time.AfterFunc(asideInterval, c.Changed)
		}
	}
}
