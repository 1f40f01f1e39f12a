// Package wait has the ways in which a goroutine waits for a time or an event.
package wait

import (
	"context"
	"syscall"
	"time"
)

// Sleep returns after a time, or with the cause of the context's end.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}

// For returns once a channel delivers or is closed, or with the cause of the context's end.
func For(ctx context.Context, c <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-c:
	}
	return context.Cause(ctx)
}

// Every runs a task now and at each interval, until the context ends.
func Every(ctx context.Context, interval time.Duration, task func()) {
	for ticks := time.Tick(interval); ctx.Err() == nil; {
		task()
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

// Signal leaves a token in a channel of capacity one, unless it holds one.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Poll calls ready at once, and then each time that the kernel wakes those who poll a
// descriptor, until that is closed. Some files in /proc do so when what they show has
// changed. Closing the descriptor waits for a call that is under way.
func Poll(descriptor syscall.Conn, ready func(fd int)) {
	conn, err := descriptor.SyscallConn()
	if err != nil {
		return // it is closed already
	}
	_ = conn.Read(func(fd uintptr) (done bool) {
		ready(int(fd))
		return false
	})
}
