// Package sched decides what runs when. It is a state machine with no
// goroutines, clock or I/O: methods are its events, and [Command] values and
// jobs its output.
//
// Its invariants:
//
//   - A job starts only for a dirty vertex whose ancestors have all settled.
//   - An event during a job causes one more job.
//   - Two jobs with one name or key never overlap, even across a rewiring.
//   - A change refreshes each listener once, however many sources changed with it.
//   - A refresh stays owed until a job that began after it has converged.
//   - No semaphore is over its limit, and whoever waits holds no slot.
package sched

import "time"

// Scheduler holds one graph.
type Scheduler struct {
	persistent bool
	stopped    bool

	vertices        []*Vertex
	worklist        []*Vertex
	commands        []Command
	ready           [Lanes][priorities]queue
	active          map[string]*Vertex // by name and by key
	semaphores      map[string]*semaphore
	placeholders    []*Vertex
	allMissedChange bool
	notified        []*Vertex
	// undoing has the vertices that are to be undone, of which undosDue may start.
	undoing  []*Vertex
	undosDue int
	// permits counts the changes that have been allowed.
	permits int

	busy    [stages]int
	running int
	tallies [tallies]int
}

// New returns an empty scheduler. A persistent one polls, and never gives up on
// a failed vertex.
func New(persistent bool) *Scheduler {
	return &Scheduler{persistent: persistent, active: map[string]*Vertex{}, semaphores: map[string]*semaphore{}}
}

// Command asks something of the driver, or tells it something.
type Command struct {
	Op     Op
	Vertex *Vertex
	Other  *Vertex
	At     time.Time
}

// Op is the type of a command.
type Op uint8

const (
	// SetTimer asks for a [Scheduler.Tick] at At, in place of any earlier one.
	SetTimer Op = iota
	// SavePending asks for the vertex's [Pending] to be journaled. The commands of one
	// event must be journaled atomically, and events in their order.
	SavePending
	// Blocked tells that the vertex cannot run because Other has failed or stalled.
	Blocked
	// Refreshed tells that the vertex is owed a refresh because Other changed.
	Refreshed
	// Verified tells that the vertex's gate has accepted its change.
	Verified
	// Flapping tells that the vertex keeps drifting, and is repaired more slowly.
	Flapping
	// Spaced tells that the vertex waits until At for its MinInterval.
	Spaced
)

// Commands returns the commands since the last call. They are valid until the
// next event.
func (s *Scheduler) Commands() []Command {
	commands := s.commands
	s.commands = commands[:0]
	return commands
}

func (s *Scheduler) command(c Command) { s.commands = append(s.commands, c) }

// Summary counts the vertices that have not converged.
type Summary struct{ Busy, Failed, Blocked int }

// Summary returns the present counts.
func (s *Scheduler) Summary() Summary {
	return Summary{Busy: s.tallies[working], Failed: s.tallies[failing], Blocked: s.tallies[blocked]}
}

// Idle reports whether the work has run out.
func (s *Scheduler) Idle() bool { return s.busy == [stages]int{} && s.running == 0 }

// Starting reports whether the earliest stage still holds up the others.
func (s *Scheduler) Starting() bool { return s.busy[Earliest] > 0 }

// Stop keeps any further job from starting, but for those that undo.
func (s *Scheduler) Stop() { s.stopped = true }

// touch queues a vertex whose state has changed.
func (s *Scheduler) touch(v *Vertex) { s.worklist = append(s.worklist, v) }

// settle draws the consequences of an event. It goes only as far as statuses
// change.
func (s *Scheduler) settle() {
	for i := 0; i < len(s.worklist); i++ {
		if v := s.worklist[i]; v.present {
			s.reconcile(v)
		}
	}
	clear(s.worklist)
	s.worklist = s.worklist[:0]
}

func (s *Scheduler) reconcile(v *Vertex) {
	status := v.evaluate()
	if v.Spec.Role != Work && v.unnotified && (status == settled || status == planned) {
		s.notify(v)
	}
	s.setStatus(v, status)
	s.count(v)
	s.savePending(v)
	switch {
	case v.runnable():
		s.enqueue(v)
	case !v.running:
		// It was granted slots but can no longer use them. Keeping them could
		// starve the very ancestor that it now waits for.
		s.release(v)
	}
}

func (s *Scheduler) setStatus(v *Vertex, status status) {
	if status == v.status {
		return
	}
	s.account(v, -1)
	v.status = status
	s.account(v, +1)
	v.origin = v.findOrigin()
	s.worklist = append(s.worklist, v.children...)
}

// account adds the vertex's status to every counter that reflects it.
func (s *Scheduler) account(v *Vertex, delta int32) {
	if v.status == settled {
		return
	}
	for _, child := range v.children {
		child.parentsIn[v.status] += delta
	}
	if v.status == busy {
		s.busy[v.stage] += int(delta)
	}
}

func (v *Vertex) findOrigin() *Vertex {
	switch {
	case v.status == settled, v.status == busy:
		return nil
	case v.status == broken && v.parentsIn[broken] == 0, v.status == planned && v.outcome == WouldChange:
		return v
	}
	return v.parentOrigin(v.status)
}

// count keeps the summary, and reports a vertex once when it becomes blocked.
func (s *Scheduler) count(v *Vertex) {
	now := fine
	switch {
	case v.Spec.Role != Work:
	case v.status == busy:
		now = working
	case v.outcome == Failed:
		now = failing
	case v.status == broken && v.dirty() && v.causes != Poll:
		now = blocked
	}
	s.tallies[v.tally]--
	s.tallies[now]++
	v.tally = now
	if now == blocked && !v.reportedBlocked && v.origin != v {
		v.reportedBlocked = true
		s.command(Command{Op: Blocked, Vertex: v, Other: v.origin})
	}
}
