package puppetnode

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/resources/puppetnode/internal/node"
	"github.com/tend/tend/resources/puppetnode/internal/round"
)

// check is one look at the resource, and the rounds that follow from it.
type check struct {
	*puppetNode
	run     resource.Run
	waiter  *etcd.Waiter
	nodes   round.Nodes
	isLocal bool
	hosts   []string // sorted
	asked   node.Request

	memo memo
	// states has what this check has learnt of the hosts.
	states map[string]round.State
}

func (n *puppetNode) newCheck(run resource.Run) (*check, error) {
	c := &check{
		puppetNode: n, run: run, waiter: etcd.NewWaiter(), nodes: round.Fleet{Store: n.host.Store},
		isLocal: n.host.Embedded() || run.Info().Scope == resource.HostScope,
		hosts:   slices.Compact(slices.Sorted(slices.Values(n.Hosts))),
	}
	if c.isLocal {
		c.nodes = &round.Local{Name: n.host.Name(), Program: n.program}
		if n.Hosts == nil {
			c.hosts = []string{n.host.Name()}
		}
	}
	c.memo.Status = map[string]round.Status{}
	_, err := run.State().Recall(&c.memo)
	return c, err
}

func (c *check) close() {
	if local, ok := c.nodes.(*round.Local); ok {
		local.Close()
	}
	c.waiter.Close()
}

func (n *puppetNode) CheckApply(ctx context.Context, run resource.Run) error {
	c, err := n.newCheck(run)
	defer c.close()
	switch {
	case err != nil:
		return err
	case !c.isLocal && n.Hosts == nil:
		return errors.New(`in a cluster it needs hosts, or else scope = "host" to run on each host that has the program`)
	case !n.host.Embedded() && c.isLocal && n.Hosts != nil:
		return errors.New(`with scope = "host" it runs on this host, and takes no hosts`)
	}
	c.asked = n.request(run)
	if err := c.converge(ctx); err != nil {
		return err
	}
	return c.conclude(ctx)
}

func (c *check) converge(ctx context.Context) (err error) {
	c.memo.keepOnly(c.hosts)
	if r := c.memo.Respite; r.Process != c.process() || !time.Now().Before(r.Until) || len(r.Hosts) > c.MaxFailures {
		c.memo.Respite = respite{}
	}
	before, wanted := c.memo, digest(c.asked, c.run.Info().Dir)
	inherited := before.Round
	resumes := inherited != nil && !c.isLocal && time.Now().Before(inherited.Deadline)
	isPaid := !before.Owed && (!c.run.Cause().Refreshed || resumes && inherited.Refresh == c.handover().RefreshMark())
	if next := c.nextInterval(); before.Digest != wanted || !isPaid || !next.IsZero() && !time.Now().Before(next) {
		c.memo, resumes = memo{Digest: wanted, Status: map[string]round.Status{}}, false
	}
	due := c.memo.due(c.hosts)
	if len(due) > 0 {
		if c.run.Worker().Idle(func() { c.states, err = c.nodes.Absent(ctx, c.waiter, due) }); err != nil {
			return err
		}
	}
	if inherited == nil && len(c.states) == len(due) { // nobody can be asked
		c.finish(c.states)
		return nil
	}
	var diffs []resource.Diff
	for _, host := range due {
		if _, away := c.states[host]; !away {
			diffs = append(diffs, resource.Diff{Field: "hosts", Item: host, Before: cmp.Or(string(before.Status[host]), "no run"), After: "run"})
		}
	}
	return c.run.Change(resource.Change{Diff: diffs, Apply: func() error {
		if inherited != nil && !resumes {
			if err := c.seeOut(ctx, inherited); err != nil {
				return err
			}
		}
		return c.runRound(ctx)
	}})
}

// finish notes the verdicts of a round.
func (c *check) finish(states map[string]round.State) {
	c.states = maps.Clone(states)
	if c.memo.record(states); c.memo.Ran.IsZero() {
		c.memo.Ran = time.Now().UTC()
	}
}

// nextInterval is zero if there is none, or the round for all hosts has yet to end.
func (c *check) nextInterval() time.Time {
	if c.Interval == nil || c.memo.Ran.IsZero() {
		return time.Time{}
	}
	return c.memo.Ran.Add(*c.Interval)
}

// Revert stops the runs that a coordinator has left behind.
func (n *puppetNode) Revert(ctx context.Context, run resource.Run) error {
	c, err := n.newCheck(run)
	defer c.close()
	if err != nil || c.memo.Digest == "" {
		return err
	}
	run.Warn("what Puppet changed cannot be undone")
	if c.memo.Round == nil || c.isLocal {
		return nil
	}
	return run.Change(resource.Change{
		Diff:  []resource.Diff{{Field: "hosts", Before: "runs under way", After: "stopped"}},
		Apply: func() error { return c.newRound(c.memo.Round, nil).Withdraw(ctx) },
	})
}

// handover needs the engine's own run, as all work with cluster scope does.
func (c *check) handover() resource.Handover { return c.run.(resource.Handover) }
