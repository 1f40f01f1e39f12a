package sched

import (
	"slices"
	"time"
)

// Obstacle is what stands between a vertex and having nothing to do.
type Obstacle uint8

// The obstacles.
const (
	NoObstacle   Obstacle = iota
	OwnWork               // its job runs, or is next in line
	BusyParent            // an ancestor has work to do
	BrokenParent          // an ancestor has failed or stalled
	NoSlot
	TooSoon
	NoInput
)

// Obstacle also returns the ancestor, where that is what is in the way.
func (v *Vertex) Obstacle() (Obstacle, *Vertex) {
	switch {
	case v.outcome == Waiting && v.parentsIn[broken] == 0:
		return NoInput, nil
	case v.running && !v.polling, v.undo:
		return OwnWork, nil
	case !v.dirty() || v.causes == Poll:
		return NoObstacle, nil
	case v.hold == queuing:
		return NoSlot, nil
	case v.hold == spacing:
		return TooSoon, nil
	case v.parentsIn[busy] > 0:
		return BusyParent, v.busyAncestor()
	case v.parentsIn[broken] > 0:
		return BrokenParent, v.origin
	}
	return OwnWork, nil
}

// busyAncestor looks through joins, but not through those of many vertices, which
// would cost that many steps for each that waits.
func (v *Vertex) busyAncestor() *Vertex {
	const few = 16
	for {
		v = v.parents[slices.IndexFunc(v.parents, func(parent *Vertex) bool { return parent.status == busy })]
		if v.Spec.Role == Work || v.parentsIn[busy] == 0 || len(v.parents) > few {
			return v
		}
	}
}

// Flaps reports whether the vertex has lately been repaired again and again.
func (v *Vertex) Flaps(now time.Time) bool {
	return v.streak >= flapStreak && now.Sub(v.changedAt) <= flapWindow
}

// WakeAt returns the end of its backoff or its spacing, or else its next poll.
func (v *Vertex) WakeAt() time.Time { return v.wakeAt }

// Parents returns the vertices that it follows directly. The caller must not change them.
func (v *Vertex) Parents() []*Vertex { return v.parents }
