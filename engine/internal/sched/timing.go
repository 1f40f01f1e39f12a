package sched

import "time"

const (
	maxBackoff = 5 * time.Minute
	// echoTime is how long after a failed change its own events may still arrive.
	echoTime = 250 * time.Millisecond

	// A vertex flaps once it has been repaired flapStreak times, each within
	// flapWindow of the last. Repairs are then spaced, but never stop.
	flapStreak   = 25
	flapWindow   = 2 * time.Minute
	flapSpacing  = 50 * time.Millisecond
	flapMaxDelay = 2 * time.Second
)

// Dirty asks for a vertex to be run.
func (s *Scheduler) Dirty(v *Vertex, cause Cause, now time.Time) {
	s.Mark(v, cause, now)
	s.settle()
}

// Mark is [Scheduler.Dirty] for one of many vertices that are dirtied together.
// It takes effect with the [Scheduler.Rewire] or [Scheduler.Settle] that must follow.
func (s *Scheduler) Mark(v *Vertex, cause Cause, now time.Time) {
	v.causes |= cause
	// A new cause may have removed the reason for a failure, so it cuts a backoff short.
	// The echo of the failed change itself must not, or there would be no backoff.
	if cause&^(external|Poll) != 0 || cause&external != 0 && !now.Before(v.ignoreEventsUntil) {
		s.wake(v)
	}
	if cause&(Edit|Recheck) != 0 {
		v.failures, v.streak, v.reportedBlocked = 0, 0, false
		if v.hold == spacing {
			v.hold, v.wakeAt = free, time.Time{}
		}
	}
	s.touch(v)
}

// Settle completes a series of [Scheduler.Mark] calls.
func (s *Scheduler) Settle() {
	// Statuses first, so that nobody is reported blocked by a failure that is
	// about to be tried again.
	for _, v := range s.worklist {
		if v.present && v.evaluate() == busy {
			s.setStatus(v, busy)
		}
	}
	s.settle()
}

func (s *Scheduler) wake(v *Vertex) {
	if v.hold == backingOff || v.hold == retrying {
		v.hold, v.wakeAt = free, time.Time{}
		v.causes |= Retry
	}
	v.endWait()
}

func (v *Vertex) endWait() {
	if v.hold == waiting || v.hold == stalled {
		v.hold, v.wakeAt = free, time.Time{}
	}
}

// wait holds a vertex until its input changes, unless it did during its run.
func (s *Scheduler) wait(v *Vertex, job Job, result Result) {
	hadNews := v.causes != 0
	v.outcome, v.causes, v.ignoreEventsUntil = Waiting, v.causes|job.Causes|Input, time.Time{}
	if hadNews {
		return
	}
	v.hold = waiting
	if result.Stalled {
		v.hold = stalled
	}
	v.wakeAt = (time.Time{})
	if !result.Until.IsZero() {
		s.setTimer(v, result.Until)
	}
}

// Tick tells that a time asked for by [SetTimer] has come.
func (s *Scheduler) Tick(v *Vertex, now time.Time) {
	if v.wakeAt.IsZero() || now.Before(v.wakeAt) {
		return
	}
	v.wakeAt = time.Time{}
	switch v.hold {
	case backingOff, retrying:
		s.wake(v)
	case spacing, waiting, stalled:
		v.hold = free
	default:
		v.causes |= Poll
	}
	s.touch(v)
	s.settle()
}

func (s *Scheduler) setTimer(v *Vertex, at time.Time) {
	v.wakeAt = at
	s.command(Command{Op: SetTimer, Vertex: v, At: at})
}

func (s *Scheduler) fail(v *Vertex, touched bool, now time.Time) (final bool) {
	v.outcome = Failed
	v.failures++
	final = int(v.failures) > v.Spec.Retries
	v.ignoreEventsUntil = (time.Time{})
	if touched {
		v.ignoreEventsUntil = now.Add(echoTime)
	}
	if v.causes&^(external|Poll) != 0 || v.causes&external != 0 && !touched {
		return final // a new cause came during the run, so it runs again at once
	}
	v.hold = retrying
	if final {
		v.hold = backingOff
	}
	v.wakeAt = (time.Time{})
	if !final || s.persistent {
		s.setTimer(v, now.Add(v.backoff()))
	}
	return final
}

// tryAgainQuietly backs off as after a failure, but by polling, so that nothing
// is blocked.
func (s *Scheduler) tryAgainQuietly(v *Vertex, now time.Time) {
	v.failures++
	delay := v.backoff()
	if v.Spec.Poll > 0 {
		delay = min(delay, v.Spec.Poll)
	}
	if s.persistent {
		s.setTimer(v, now.Add(delay))
	}
}

func (v *Vertex) backoff() time.Duration {
	limit := maxBackoff
	if int(v.failures) <= v.Spec.Retries {
		limit = max(limit, v.Spec.RetryDelay)
	}
	return doubled(max(v.Spec.RetryDelay, time.Millisecond), v.failures-1, limit)
}

func doubled(d time.Duration, times int32, limit time.Duration) time.Duration {
	for ; times > 0 && d < limit; times-- {
		d *= 2
	}
	return min(d, limit)
}

func (s *Scheduler) noteChange(v *Vertex, causes Cause, now time.Time) {
	repair := causes&external != 0 && causes&(Start|Edit|Refresh) == 0
	if !repair || now.Sub(v.changedAt) > flapWindow {
		v.streak = 0
	}
	v.changedAt = now
	if repair {
		v.streak++
		if v.streak == flapStreak {
			s.command(Command{Op: Flapping, Vertex: v})
		}
	}
}

// space holds a vertex whose last change was too recent, and reports if it did.
func (s *Scheduler) space(v *Vertex, now time.Time) bool {
	gap := v.Spec.MinInterval
	if v.streak >= flapStreak {
		gap = max(gap, doubled(flapSpacing, v.streak-flapStreak, flapMaxDelay))
	}
	if v.changedAt.After(now) {
		v.changedAt = now // the clock was set back
	}
	due := v.changedAt.Add(gap)
	if !now.Before(due) {
		return false
	}
	v.hold = spacing
	s.setTimer(v, due)
	if gap == v.Spec.MinInterval {
		s.command(Command{Op: Spaced, Vertex: v, At: due})
	}
	return true
}
