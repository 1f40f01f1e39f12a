package sched

// StartRestart starts a job beside the graph, for a vertex that is blocked or waits for a
// slot. It changes no status and takes no refresh: it only keeps the vertex's own jobs
// from starting until [Scheduler.EndRestart]. While an ancestor is at work there is
// none, since what that has done so far may be unverified.
func (s *Scheduler) StartRestart(v *Vertex) (Job, bool) {
	heldUp := v.parentsIn[broken] > 0 || v.hold == queuing || v.hold == waiting || v.hold == stalled
	occupied := s.active[v.Name] != nil || s.active[v.Spec.Key] != nil
	if !heldUp || occupied || !v.present || v.Spec.Skip || v.undo || v.parentsIn[busy] > 0 || s.stopped {
		return Job{}, false
	}
	s.active[v.Name], s.active[v.Spec.Key] = v, v
	return Job{Vertex: v, Causes: Drift, Restart: true, key: v.Spec.Key}, true
}

// EndRestart ends a job from [Scheduler.StartRestart].
func (s *Scheduler) EndRestart(job Job) {
	v := job.Vertex
	delete(s.active, v.Name)
	delete(s.active, job.key)
	s.worklist = append(s.worklist, v.next...)
	v.next = nil
	s.settle()
}
