package puppetnode

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/resources/puppetnode/internal/round"
)

// partingTime bounds the withdrawal of a round that was cut short.
const partingTime = 10 * time.Second

func (c *check) newRound(open *openRound, hosts []string) *round.Round {
	request := c.asked
	request.Deadline = open.Deadline
	return &round.Round{
		ID: open.ID, Nodes: c.nodes, Hosts: hosts, Request: request, Retries: c.Retries, BatchSize: c.BatchSize,
		Report: func(host string, state round.State) {
			c.run.Report(resource.Step{Item: host, Status: string(state.Status), Percent: state.Percent, Detail: state.Detail})
		},
	}
}

// seeOut lets the runs of an outdated round end, since stopping Puppet midway is worse
// than waiting. Their verdicts count if the round is only too old to go on with.
func (c *check) seeOut(ctx context.Context, open *openRound) (err error) {
	r := c.newRound(open, c.hosts)
	r.OnlyFollow = true
	if c.run.Worker().Idle(func() { err = r.Drive(ctx, c.waiter) }); err != nil {
		return err
	}
	if c.memo.Round == open {
		c.memo.record(r.States)
		if err := c.save(); err != nil {
			return err
		}
	}
	c.memo.Round = nil
	return r.Withdraw(ctx)
}

// runRound begins a round for the hosts that are due, or goes on with the open one.
//
// The round is in the journal before its first request, and its verdicts are before
// the requests go. It leaves the journal together with the resource's own verdict. So
// wherever a coordinator dies, the next finds every run that has begun or succeeded.
func (c *check) runRound(ctx context.Context) (err error) {
	if c.memo.Round == nil {
		c.memo.Round = &openRound{ID: rand.Text(), Deadline: time.Now().Add(c.Timeout), Refresh: c.handover().RefreshMark()}
		if err := c.save(); err != nil {
			return err
		}
	}
	r := c.newRound(c.memo.Round, c.memo.due(c.hosts))
	err = c.drive(ctx, r)
	if errors.Is(err, etcd.ErrDeposed) || etcd.IsUnavailable(err) || err != nil && c.handover().HandsOver() {
		return err
	}
	c.finish(r.States)
	if unsaved := c.save(); unsaved != nil && err == nil {
		return unsaved
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
	defer cancel()
	if failed := r.Withdraw(ctx); failed != nil {
		return errors.Join(err, failed)
	}
	if c.memo.Round = nil; err != nil {
		return errors.Join(err, c.run.State().Remember(c.memo))
	}
	return nil // the conclusion remembers it
}

var errRefreshed = errors.New("a refresh has come")

// drive breaks off to tell the cluster of a refresh that comes during the round. The next
// coordinator could not tell that from the one which the round pays.
func (c *check) drive(ctx context.Context, r *round.Round) (err error) {
	undisturbed, disturb := context.WithCancelCause(ctx)
	defer disturb(nil)
	if !c.isLocal {
		c.handover().OnRefresh(func() { disturb(errRefreshed) })
	}
	if c.run.Worker().Idle(func() { err = r.Drive(undisturbed, c.waiter) }); !errors.Is(context.Cause(undisturbed), errRefreshed) {
		return err
	}
	c.memo.Owed = true
	if err := c.save(); err != nil && !etcd.IsUnavailable(err) { // the round's end saves it too
		return err
	}
	c.run.Worker().Idle(func() { err = r.Drive(ctx, c.waiter) })
	return err
}

func (c *check) save() error {
	if err := c.run.State().Remember(c.memo); err != nil {
		return err
	}
	return c.run.State().Sync()
}
