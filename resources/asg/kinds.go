// Package asg has the kind that manages an EC2 Auto Scaling group.
//
// The arguments become a goal, and the goal and a snapshot of the group become a
// plan. A job carries the plan out. A revert is the same, with a goal from the journal.
package asg

import (
	_ "embed"
	"time"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/resources/asg/internal/cloud"
)

//go:embed asg.md
var doc string

// timing says how often AWS is asked.
type timing struct {
	// A wait looks again after a tenth of the time that it has taken, within these bounds.
	minPoll, maxPoll time.Duration
	// lag is how long a read may take to show a write.
	lag time.Duration
	// optionalRead is how long a read may take that the work can do without.
	optionalRead time.Duration
	firstRetry   time.Duration
	// An agent checks a group that is changing at every tick, and the others at every sixth.
	tick time.Duration
	// A lock is written anew every renewPeriod. Without that its holder stops after
	// renewDeadline, and others take it after lease.
	renewPeriod, renewDeadline, lease time.Duration
}

var defaultTiming = timing{
	minPoll: 100 * time.Millisecond, maxPoll: 5 * time.Second,
	lag: 15 * time.Second, optionalRead: 3 * time.Second, firstRetry: 200 * time.Millisecond, tick: 5 * time.Second,
	renewPeriod: 15 * time.Second, renewDeadline: 2 * time.Minute, lease: 3 * time.Minute,
}

// helpers is what all groups share.
type helpers struct {
	timing timing
	pool   cloud.Pool
	poller poller
}

// Kinds returns asg.
func Kinds() []*resource.Kind { return kindsAt(defaultTiming) }

func kindsAt(p timing) []*resource.Kind {
	shared := &helpers{timing: p, pool: cloud.Pool{FirstRetry: p.firstRetry}, poller: poller{interval: p.tick}}
	return []*resource.Kind{{
		Name: "asg", Doc: doc, Outputs: outputs{}, Cluster: true, NeverPrune: true,
		New:     func() resource.Resource { return &group{helpers: shared} },
		Release: shared.pool.Close,
	}}
}
