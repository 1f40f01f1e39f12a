package deployment

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/tend/tend/deploy"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/internal/broadcast"
)

// progress is what the events since the last load say of a program. One lock guards that
// and the follower, so that no turn ends between a change being admitted and being made.
type progress struct {
	mu       sync.Mutex
	follower deploy.Follower
	// summary is nil until the work has run out.
	summary       *event.Summary
	failure, wait string
	// problem is an error that outputs led to, and refusal why a revision was not loaded.
	problem, refusal string
	// begun has the addresses that have been let change in this turn.
	begun map[string]bool
	// waiting counts the runs that wait for a turn, and turns tells them of one.
	waiting int
	turns   broadcast.Notifier
}

// note reports whether the event may have changed the state. Events come under the
// engine's lock, so a summary is never taken for that of a later load.
func (p *progress) note(e event.Event) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Type {
	case event.Loaded:
		p.summary, p.failure, p.wait, p.problem = nil, "", "", ""
	case event.Failed:
		p.failure = e.Address + ": " + e.Message
	case event.Waiting:
		p.wait = e.Address + " waits: " + e.Message
	case event.LoadFailed:
		p.problem = e.Diagnostics.Error()
		return true
	case event.Converged:
		p.summary = &e.Summary
		return true
	}
	return false
}

// recovered reports whether there was a problem, which later outputs have now solved.
func (p *progress) recovered() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	had := p.problem != ""
	p.problem = ""
	return had
}

// refuse reports whether the reason is news.
func (p *progress) refuse(reason string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	was := p.refusal
	p.refusal = reason
	return was != reason
}

func (p *progress) lastSummary() *event.Summary {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.summary
}

func (p *progress) current() (deploy.Follower, deploy.Health) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.follower, p.health()
}

func (p *progress) setFollower(f deploy.Follower) {
	p.mu.Lock()
	if !f.Changing || f.Tag != p.follower.Tag || f.Release.ID != p.follower.Release.ID {
		p.begun = nil
	}
	p.follower = f
	p.mu.Unlock()
	p.turns.Notify()
}

// observe lets the follower end its turn, unless the program has moved on since the
// summary, to which the results of [engine.Program.Withheld] belong.
func (p *progress) observe(summary *event.Summary, held, reverts []string) (deploy.Follower, deploy.Health) {
	p.mu.Lock()
	defer p.mu.Unlock()
	health := p.health()
	health.Withheld = slices.Concat(held, reverts)
	health.Begun = slices.ContainsFunc(held, func(address string) bool { return p.begun[address] })
	if p.summary == summary {
		p.follower = p.follower.Observe(health)
	}
	return p.follower, health
}

// health needs the lock.
func (p *progress) health() deploy.Health {
	h := deploy.Health{State: deploy.HostUpdated, Detail: cmp.Or(p.refusal, p.problem), Waits: p.waiting > 0}
	switch summary := p.summary; {
	case h.Detail != "":
		h.State = deploy.HostFailed
	case summary == nil:
		h.State = deploy.HostUpdating
	case summary.Failed > 0:
		h.State, h.Detail = deploy.HostFailed, p.failure
	case summary.Blocked > 0:
		h.State, h.Detail = deploy.HostUpdating, p.wait
	case summary.Held > 0:
		h.State, h.Detail = deploy.HostHeld, fmt.Sprintf("changes held back: %d", summary.Held)
	}
	return h
}
