package engine

import (
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// maxJobs bounds the bulk jobs under way, and with them the size of a batch and
// the memory that waiting goroutines take.
const maxJobs = 2048

// pool counts the workers. A job holds one except while it waits. The engine's
// lock guards it.
type pool struct {
	size int
	free [sched.Lanes]int
	jobs int
	// waiting holds the jobs that want a worker back: repairs, then the rest.
	waiting [sched.Lanes][2][]workerRequest
	idle    chan struct{}
	// watchdog is set while the quick lane is full.
	watchdog *time.Timer
}

type workerRequest struct {
	run     *run
	granted chan struct{}
}

func newPool(size int) pool { return pool{size: size, free: [sched.Lanes]int{size, size}} }

func (p *pool) hasRoom() bool { return p.jobs < maxJobs+p.size }

func (p *pool) start(lane sched.Lane) {
	p.free[lane]--
	p.jobs++
}

func (p *pool) finish(r *run) {
	p.takeBack(r)
	p.jobs--
}

// takeBack frees the run's worker, if it has one.
func (p *pool) takeBack(r *run) {
	if !r.working.IsZero() {
		r.working = time.Time{}
		p.free[r.lane]++
	}
}

// stuckAfter is how long a quick job may keep its worker while others need one. One that
// takes longer hangs, as on a network mount, and must not hold up the repairs elsewhere.
const stuckAfter = time.Second

// watchForStuck comes after each dispatch.
func (e *Engine) watchForStuck() {
	if e.pool.free[sched.Quick] > 0 || e.pool.watchdog != nil || !e.isAgent() {
		return
	}
	e.pool.watchdog = time.AfterFunc(stuckAfter, func() {
		e.mu.Lock()
		defer e.unlock()
		e.pool.watchdog = nil
		for _, p := range e.programs {
			for r := range p.runs {
				if r.lane == sched.Quick && time.Since(r.working) >= stuckAfter {
					e.pool.takeBack(r)
				}
			}
		}
	})
}

func (p *pool) queue(lane sched.Lane, bulk bool) *[]workerRequest {
	if bulk {
		return &p.waiting[lane][1]
	}
	return &p.waiting[lane][0]
}

// request returns a channel that is closed once the caller holds a worker.
func (p *pool) request(r *run, bulk bool) <-chan struct{} {
	granted := make(chan struct{})
	queue := p.queue(r.lane, bulk)
	*queue = append(*queue, workerRequest{r, granted})
	return granted
}

func (p *pool) resume(lane sched.Lane, bulk bool) {
	queue := p.queue(lane, bulk)
	for ; p.free[lane] > 0 && len(*queue) > 0; *queue = (*queue)[1:] {
		p.free[lane]--
		(*queue)[0].run.working = time.Now()
		close((*queue)[0].granted)
	}
}

// nextIdle returns a channel that is closed once no quick work is left to do,
// so that a batch has all the items it is going to get.
func (p *pool) nextIdle() <-chan struct{} {
	if p.idle == nil {
		p.idle = make(chan struct{})
	}
	return p.idle
}

func (p *pool) signalIdle() {
	if p.idle != nil && p.free[sched.Quick] == p.size {
		close(p.idle)
		p.idle = nil
	}
}

// withoutWorker gives up the run's worker during wait, and takes one in the lane
// afterwards. The time spent queuing for it does not count against the timeout.
func (r *run) withoutWorker(lane sched.Lane, wait func()) {
	e := r.program.engine
	e.mu.Lock()
	e.pool.takeBack(r)
	e.unlock()

	wait()

	defer r.pauseTimeout()()
	e.mu.Lock()
	r.lane = lane
	granted := e.pool.request(r, !r.isRepair())
	e.unlock()
	<-granted
}

func (r *run) Idle(wait func()) { r.withoutWorker(r.lane, wait) }

func (r *run) Queued(wait func(limit time.Duration)) {
	r.Idle(func() {
		var limit time.Duration
		if r.timeout != nil {
			limit = max(time.Until(r.timeout.due), 1)
		}
		defer r.pauseTimeout()()
		wait(limit)
	})
}

func (r *run) Slow() {
	if r.lane != sched.Slow {
		r.withoutWorker(sched.Slow, func() {})
	}
}

func (r *run) Join(join func(urgent bool, linger func()) <-chan struct{}) {
	done := join(r.isRepair() || r.lane == sched.Slow, r.program.engine.linger)
	if r.lane == sched.Slow {
		<-done
		return
	}
	r.withoutWorker(sched.Quick, func() { <-done })
}

// maxLinger bounds how long a batch waits for other work to add to it.
const maxLinger = 500 * time.Millisecond

// linger waits until the quick work that could add to a batch has done so.
func (e *Engine) linger() {
	e.mu.Lock()
	idle := e.pool.nextIdle()
	e.unlock()
	select {
	case <-idle:
	case <-time.After(maxLinger):
	}
}
