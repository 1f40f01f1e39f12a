package sched

import "time"

// Job is one run of a vertex.
type Job struct {
	Vertex *Vertex
	Causes Cause
	// Untold says that an earlier run made a change whose aftermath is unfinished.
	Untold bool
	// Undo asks for the change that the vertex's gate rejected to be taken back.
	Undo bool
	// Awaits is the nearest ancestor that would change, if any.
	Awaits *Vertex

	key string
}

// Outcome is how a job ended.
type Outcome uint8

const (
	_ Outcome = iota
	// Converged means that all is as it should be.
	Converged
	// Failed means that it is not.
	Failed
	// WouldChange ends a dry run that found work, or could not tell.
	WouldChange
	// Withheld means that work was found and, as the vertex asks, left undone.
	Withheld
	// Stale means that a read failed, but what an earlier one gave still serves.
	Stale
	// Deferred ends a job that [Scheduler.Permit] refused.
	Deferred
)

// Result is what a job reports.
type Result struct {
	Outcome Outcome
	// Changed says that this run made a change, or in a dry run would have.
	// After a job that undoes, it says that the change was taken back.
	Changed bool
	// Touched says that a change was at least attempted.
	Touched bool
	// Publishes holds the children back until [Scheduler.Published].
	Publishes bool
}

// Next starts a job in the lane, if there is one. Without bulk it starts only
// those that cannot wait.
func (s *Scheduler) Next(lane Lane, bulk bool) (Job, bool) {
	if s.stopped {
		return Job{}, false
	}
	v := s.dequeue(lane, bulk)
	if v == nil {
		return Job{}, false
	}
	job := Job{Vertex: v, Causes: v.causes | v.carried, Untold: v.untold, Undo: v.undo, key: v.Spec.Key}
	job.Awaits = v.blamedParent(settled)
	v.running, v.looking = true, v.causes == Poll && !v.undo
	v.causes, v.carried = 0, job.Causes
	v.reportedBlocked = false
	s.running++
	s.active[v.Name], s.active[job.key] = v, v
	if v.rejected {
		s.retryTogether(v.gate)
	}
	s.touch(v)
	s.settle()
	return job, true
}

// Permit is asked by a job before its first change. If it refuses, the job must
// end as [Deferred]; the vertex is checked afresh once its wait is over.
func (s *Scheduler) Permit(job Job, now time.Time) bool {
	v := job.Vertex
	defer s.settle()
	v.looking = false
	s.touch(v)
	if job.Undo {
		return true
	}
	outdated := s.stopped || !v.present || v.causes&Edit != 0
	if outdated || v.gate != nil && v.gate.running || s.space(v, now) || !s.acquire(v) {
		return false
	}
	// From here on a crash may leave a change behind that nobody was told of.
	v.untold = v.untold || s.heard(v)
	return true
}

// Finish ends a job. It reports whether a failure is final, as opposed to one
// that is tried again at once.
func (s *Scheduler) Finish(job Job, result Result, now time.Time) (final bool) {
	v := job.Vertex
	defer s.settle()
	s.endJob(job)
	switch {
	case v.Spec.Role == Gate:
		s.closeGate(v, result.Outcome != Failed)
		return true
	case job.Undo:
		v.undo, v.rejected, v.untold = false, true, !result.Changed
		v.causes &^= Drift
	default:
		v.untold = job.Untold || result.Changed
	}
	if result.Changed && result.Outcome != WouldChange && !job.Undo {
		s.noteChange(v, job.Causes, now)
	}
	if result.Outcome == Deferred {
		v.causes |= job.Causes
		return true
	}
	v.outcome = result.Outcome
	if v.outcome == Failed {
		return s.fail(v, result.Touched || job.Undo, now)
	}
	s.succeed(v, result, now)
	return true
}

func (s *Scheduler) endJob(job Job) {
	v := job.Vertex
	v.running, v.looking = false, false
	s.running--
	delete(s.active, v.Name)
	delete(s.active, job.key)
	s.release(v)
	s.touch(v)
	s.worklist = append(s.worklist, v.next...)
	v.next = nil
}

func (s *Scheduler) succeed(v *Vertex, result Result, now time.Time) {
	if v.outcome == Stale {
		s.tryAgainQuietly(v, now)
		return
	}
	v.failures, v.rejected = 0, false
	if v.outcome == Converged {
		v.carried = 0
	}
	if result.Publishes {
		v.hold = publishing
	}
	if v.untold && v.outcome != Withheld {
		s.announce(v)
	}
	if s.persistent && v.Spec.Poll > 0 {
		s.setTimer(v, now.Add(v.Spec.Poll))
	}
}

// Published releases the children of a vertex whose outputs have been taken up.
func (s *Scheduler) Published(v *Vertex) {
	if v.hold == publishing {
		v.hold = free
		s.touch(v)
		s.settle()
	}
}
