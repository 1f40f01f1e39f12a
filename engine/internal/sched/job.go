package sched

import "time"

// Job is one run of a vertex.
type Job struct {
	Vertex *Vertex
	Causes Cause
	// Unnotified says that an earlier run made a change whose aftermath is unfinished.
	Unnotified bool
	// Undo asks for the change that the vertex's gate rejected to be taken back.
	Undo bool
	// Restart marks a job from [Scheduler.StartRestart].
	Restart bool
	// HasListeners says that a change would refresh another vertex.
	HasListeners bool
	// Last says that a failure would not be tried again at once.
	Last bool
	// Awaits is the nearest ancestor that would change, if any.
	Awaits *Vertex

	keys [3]string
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
	// Deferred ends a job that did nothing: [Scheduler.Permit] refused it, or it
	// was interrupted.
	Deferred
	// Waiting ends a job that changed nothing, and cannot until its input changes.
	Waiting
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
	// IgnoresInput says that a change of input during the run is no reason to repeat a success.
	IgnoresInput bool
	// Stalled makes a waiting vertex block its children. Until, if set, ends its wait.
	Stalled bool
	Until   time.Time
}

// Next starts a job in the lane, if there is one. Without bulk it starts only
// those that cannot wait.
func (s *Scheduler) Next(lane Lane, bulk bool) (Job, bool) {
	v := s.dequeue(lane, bulk)
	if v == nil {
		return Job{}, false
	}
	job := Job{Vertex: v, Causes: v.causes | v.active, Unnotified: v.unnotified, Undo: v.undo, HasListeners: v.hasListeners, keys: s.occupy(v)}
	job.Awaits, job.Last = v.parentOrigin(planned), int(v.failures) >= v.Spec.Retries
	v.running, v.reportedBlocked = true, false
	if !job.Undo {
		v.polling, v.causes, v.active = v.causes == Poll, 0, job.Causes
	}
	s.running++
	if v.rejected {
		s.retryTogether(v)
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
	v.polling = false
	s.touch(v)
	if job.Undo {
		return true
	}
	outdated := s.stopped || !v.present || v.causes&Edit != 0
	if outdated || v.isBeingVerified() || s.space(v, now) || !s.acquire(v) {
		return false
	}
	s.permits++
	v.permit = s.permits
	// From here on a crash may leave a change behind that nobody was told of.
	v.unnotified = v.unnotified || v.hasListeners || v.Spec.Shared || len(s.placeholders) > 0
	return true
}

// Finish ends a job. It reports whether a failure is final, as opposed to one
// that is tried again at once.
func (s *Scheduler) Finish(job Job, result Result, now time.Time) (final bool) {
	v := job.Vertex
	defer s.settle()
	if result.Outcome == Deferred {
		v.causes |= job.Causes
		if v.causes == Poll {
			v.causes |= Recheck // it has found work, so it is no longer a mere poll
		}
	}
	if v.Spec.Role == Gate {
		// The members go first, so that a gate that rejects them never seems settled.
		s.closeGate(v, result.Outcome)
		s.endJob(job)
		return true
	}
	s.endJob(job)
	if job.Undo {
		v.undo, v.rejected, v.unnotified = false, true, !result.Changed
		v.causes &^= external
		s.endUndo()
		return s.fail(v, true, now)
	}
	v.unnotified = job.Unnotified || result.Changed || v.relayed
	v.relayed = v.relayed && !result.Changed
	if result.Changed && result.Touched {
		s.noteChange(v, job.Causes, now)
	}
	switch result.Outcome {
	case Deferred:
		return true
	case Waiting:
		s.wait(v, job, result)
		return true
	case Failed:
		if v.unnotified && v.Gated() {
			s.announce(v) // it may have failed, say to get ready, because the change is bad
		}
		return s.fail(v, result.Touched, now)
	}
	if result.IgnoresInput {
		v.causes &^= Input
	}
	s.succeed(v, result, now)
	return true
}

func (s *Scheduler) endJob(job Job) {
	v := job.Vertex
	v.running, v.polling = false, false
	s.running--
	s.release(v)
	s.touch(v)
	s.vacate(job)
}

func (s *Scheduler) succeed(v *Vertex, result Result, now time.Time) {
	v.outcome = result.Outcome
	if v.outcome == Stale {
		s.tryAgainQuietly(v, now)
		return
	}
	v.rejected = false
	if v.outcome == Converged {
		v.unverified, v.active = v.unverified|v.active, 0
	}
	if result.Publishes {
		v.hold = publishing
	}
	if v.unnotified && v.outcome != Withheld {
		s.announce(v)
	} else {
		v.accept()
	}
	if s.persistent && v.Spec.Poll > 0 {
		s.setTimer(v, now.Add(v.Spec.Poll))
	}
}

// accept makes a success final. Until then a gate may turn it into one more failure.
func (v *Vertex) accept() { v.failures, v.unverified = 0, 0 }

// Published releases the children of a vertex whose outputs have been taken up.
func (s *Scheduler) Published(v *Vertex) {
	if v.hold == publishing {
		v.hold = free
		s.touch(v)
		s.settle()
	}
}
