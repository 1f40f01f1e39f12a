package sched

// StartRestart starts a job beside the graph, for a vertex that is blocked or waits for a
// slot. It changes no status and takes no refresh: it only keeps the vertex's own jobs
// from starting until [Scheduler.EndRestart]. While an ancestor is at work there is
// none, since what that has done so far may be unverified.
func (s *Scheduler) StartRestart(v *Vertex) (Job, bool) {
	heldUp := v.parentsIn[broken] > 0 || v.hold == queuing || v.hold == waiting || v.hold == stalled
	if !heldUp || s.occupant(v) != nil || !v.present || v.Spec.Skip || v.undo || v.parentsIn[busy] > 0 || s.stopped {
		return Job{}, false
	}
	return Job{Vertex: v, Causes: Drift, Restart: true, keys: s.occupy(v)}, true
}

// EndRestart ends a job from [Scheduler.StartRestart].
func (s *Scheduler) EndRestart(job Job) {
	s.vacate(job)
	s.settle()
}
