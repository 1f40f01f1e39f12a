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

// pace says how often AWS is asked.
type pace struct {
	// A wait looks again after a tenth of the time that it has taken, within these bounds.
	soonest, latest time.Duration
	// lag is how long a read may take to show a write.
	lag time.Duration
	// glance is how long a read may take that the work can do without.
	glance     time.Duration
	firstRetry time.Duration
	// An agent checks a group that is on the move at every tick, and the others at every sixth.
	tick time.Duration
	// A lock is written anew at each renewal. Without that its holder stops after grip, and
	// others take it after lease.
	renewal, grip, lease time.Duration
}

var usualPace = pace{
	soonest: 100 * time.Millisecond, latest: 5 * time.Second,
	lag: 15 * time.Second, glance: 3 * time.Second, firstRetry: 200 * time.Millisecond, tick: 5 * time.Second,
	renewal: 15 * time.Second, grip: 2 * time.Minute, lease: 3 * time.Minute,
}

// helpers is what all groups share.
type helpers struct {
	pace   pace
	pool   cloud.Pool
	poller poller
}

// Kinds returns asg.
func Kinds() []*resource.Kind { return kindsAt(usualPace) }

func kindsAt(p pace) []*resource.Kind {
	shared := &helpers{pace: p, pool: cloud.Pool{FirstRetry: p.firstRetry}, poller: poller{interval: p.tick}}
	return []*resource.Kind{{
		Name: "asg", Doc: doc, Outputs: outputs{}, Cluster: true, NeverPrune: true,
		New:     func() resource.Resource { return &group{helpers: shared} },
		Release: shared.pool.Close,
	}}
}
