package sched

import (
	"fmt"
	"slices"
)

// recount works out from scratch all that the scheduler keeps by increments.
func recount(s *Scheduler) error {
	var busyIn [stages]int
	var counted [tallies]int
	for _, v := range s.vertices {
		if err := recountVertex(s, v); err != nil {
			return fmt.Errorf("%s: %w", v.Name, err)
		}
		counted[v.tally]++
		if v.status == busy {
			busyIn[v.stage]++
		}
	}
	if busyIn != s.busy || counted != s.tallies {
		return fmt.Errorf("the totals are %v and %v, not %v and %v", s.busy, s.tallies, busyIn, counted)
	}
	return recountSlots(s)
}

func recountVertex(s *Scheduler, v *Vertex) error {
	var parentsIn [statuses]int32
	for _, parent := range v.parents {
		parentsIn[parent.status]++
	}
	parentsIn[settled] = 0
	switch {
	case parentsIn != v.parentsIn:
		return fmt.Errorf("its parents count as %v, not %v", v.parentsIn, parentsIn)
	case v.status != v.evaluate():
		return fmt.Errorf("its status is %d, not %d", v.status, v.evaluate())
	case v.status == broken && v.origin.outcome != Failed && v.origin.outcome != Waiting:
		return fmt.Errorf("it blames %s, which has not failed", v.origin.Name)
	case v.runnable() && !s.stopped && !isWaiting(s, v):
		return fmt.Errorf("it could run but is in no queue")
	case v.slots != nil && !v.running && !v.runnable():
		return fmt.Errorf("it waits with the slots %v", v.slots)
	}
	return nil
}

func isWaiting(s *Scheduler, v *Vertex) bool {
	for _, other := range s.active {
		if slices.Contains(other.next, v) {
			return true
		}
	}
	return slices.ContainsFunc(s.ready[v.Spec.Lane][:], func(q queue) bool { return slices.Contains(q.items, v) })
}

func recountSlots(s *Scheduler) error {
	holders := slices.Clone(s.vertices)
	for name, v := range s.active {
		if name == v.Name && !v.present {
			holders = append(holders, v)
		}
	}
	held := map[string]int{}
	for _, v := range holders {
		for _, slot := range v.slots {
			held[slot.Semaphore]++
		}
	}
	for name, sem := range s.semaphores {
		if sem.held != held[name] {
			return fmt.Errorf("%s counts %d holders, not %d", name, sem.held, held[name])
		}
	}
	return nil
}
