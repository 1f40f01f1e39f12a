package proc

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"
)

// grace is how long processes get to end after each signal.
var grace = 2 * time.Second

// supervise waits for leader to exit, or ends its session when ctx does.
//
// The leader is reaped only after the last signal. Until then its zombie holds
// the id of the group and the session, so neither can be a stranger's.
func supervise(ctx context.Context, leader *os.Process, nested bool) (*os.ProcessState, error) {
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		awaitExit(leader.Pid)
	}()
	select {
	case <-exited:
		return leader.Wait()
	case <-ctx.Done():
	}

	session(leader.Pid).endAll(nested)
	select {
	case <-exited:
		_, _ = leader.Wait()
	case <-time.After(grace): // stuck in the kernel, or not ours to signal
		go func() { _, _ = leader.Wait() }()
	}
	return nil, context.Cause(ctx)
}

// awaitExit blocks until a child has exited, and leaves it unreaped.
func awaitExit(pid int) {
	var info unix.Siginfo
	for {
		if err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// A session is a command and all its descendants, less the daemons that left
// with setsid. Its value is the leader's pid, which also names the first group.
type session int

func (s session) endAll(nested bool) {
	sessions := []session{s}
	if nested {
		sessions = s.withNested()
	}
	for _, one := range sessions {
		one.end()
	}
}

func (s session) end() {
	s.signal(unix.SIGTERM)
	s.signal(unix.SIGCONT) // a stopped process cannot handle SIGTERM
	s.awaitEmpty()
	s.signal(unix.SIGKILL)
	s.awaitEmpty()
}

// signal also reaches members in groups of their own, as timeout(1) makes.
func (s session) signal(sig unix.Signal) {
	_ = unix.Kill(-int(s), sig)
	members, _ := s.members()
	for _, pid := range members {
		if group, err := unix.Getpgid(pid); err == nil && group != int(s) {
			s.signalMember(pid, sig)
		}
	}
}

func (s session) signalMember(pid int, sig unix.Signal) {
	// The handle is a pidfd: checking after taking it rules out a recycled pid.
	process, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if s.holds(pid) {
		_ = process.Signal(sig)
	}
	_ = process.Release()
}

// awaitEmpty polls, as only a parent can wait for a process. It gives up after grace.
func (s session) awaitEmpty() {
	pauses := backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 2, MaxInterval: 50 * time.Millisecond}
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(pauses.NextBackOff()) {
		if members, err := s.members(); err == nil && len(members) == 0 {
			return
		}
	}
}

// members lists the session's live processes.
func (s session) members() ([]int, error) {
	all, err := pids()
	return slices.DeleteFunc(all, func(pid int) bool { return !s.holds(pid) || !isAlive(pid) }), err
}

func (s session) holds(pid int) bool {
	id, err := unix.Getsid(pid)
	return err == nil && id == int(s)
}
