package receiver

import (
	"context"
	"sync"
	"time"

	"github.com/tend/tend/engine/resource"
)

// call is a request on its way.
type call struct {
	ctx     context.Context
	request Request
	queue   *queue
	limit   time.Duration // of its turn; zero is none
	// suspect says that a receiver has died with this call next or under way.
	suspect bool

	mu       sync.Mutex
	hasTurn  bool
	finished bool
	done     chan struct{}
	result   Result
	err      error
}

// await gives up at once if the call is cancelled while it waits for its turn.
// During its turn, it returns only when Puppet has stopped working on it.
func (c *call) await() {
	select {
	case <-c.done:
	case <-c.ctx.Done():
		c.mu.Lock()
		if !c.hasTurn {
			c.giveUp()
		}
		c.mu.Unlock()
		<-c.done
	}
}

// setTurn reports whether the call is still wanted.
func (c *call) setTurn(hasTurn bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hasTurn = hasTurn
	if c.ctx.Err() != nil {
		c.giveUp()
	}
	return !c.finished
}

func (c *call) giveUp() { c.settle(Result{}, resource.Untouched(context.Cause(c.ctx))) }

func (c *call) finish(result Result, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle(result, err)
}

func (c *call) settle(result Result, err error) {
	if !c.finished {
		c.finished, c.result, c.err = true, result, err
		close(c.done)
	}
}
