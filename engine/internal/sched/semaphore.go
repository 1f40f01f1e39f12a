package sched

// Slot is a place in a semaphore.
type Slot struct {
	Semaphore string
	Limit     int
}

type semaphore struct {
	held    int
	waiting queue
}

func (s *Scheduler) semaphore(slot Slot) *semaphore {
	sem := s.semaphores[slot.Semaphore]
	if sem == nil {
		sem = &semaphore{}
		s.semaphores[slot.Semaphore] = sem
	}
	return sem
}

// acquire takes all of a vertex's slots or none, which rules out deadlock. With
// none, the vertex queues at the first semaphore that is full.
func (s *Scheduler) acquire(v *Vertex) bool {
	if v.slots != nil || len(v.Spec.Slots) == 0 {
		return true
	}
	for _, slot := range v.Spec.Slots {
		if sem := s.semaphore(slot); sem.held >= slot.Limit {
			v.hold = queuing
			sem.waiting.push(v)
			return false
		}
	}
	v.slots = v.Spec.Slots
	for _, slot := range v.slots {
		s.semaphore(slot).held++
	}
	return true
}

func (s *Scheduler) release(v *Vertex) {
	slots := v.slots
	v.slots = nil
	for _, slot := range slots {
		s.semaphore(slot).held--
	}
	for _, slot := range slots {
		s.grant(slot)
	}
}

// grant hands the free slots of a semaphore to those who waited longest.
func (s *Scheduler) grant(slot Slot) {
	sem := s.semaphore(slot)
	for range len(sem.waiting.items) {
		if sem.held >= slot.Limit {
			return
		}
		v := sem.waiting.pop()
		if v.hold != queuing {
			continue
		}
		v.hold = free
		if v.runnable() {
			s.acquire(v)
		}
		s.touch(v)
	}
}
