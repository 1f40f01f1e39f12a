package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Agents say whether they are ready by shared locks on two bytes of one file. A lock ends
// with its process, so no crash leaves a host looking ready.
const (
	readyFile                = "ready.lock"
	runningByte, pendingByte = 0, 1
)

func lockByte(file *os.File, command int, kind int16, at int64) (held bool, err error) {
	lock := unix.Flock_t{Type: kind, Start: at, Len: 1}
	err = unix.FcntlFlock(file.Fd(), command, &lock)
	return lock.Type != unix.F_UNLCK, err
}

// Readiness is one agent's part in those locks.
type Readiness struct{ file *os.File }

// OpenReadiness returns one that says nothing yet.
func (d Dir) OpenReadiness() (Readiness, error) {
	file, err := os.OpenFile(filepath.Join(string(d), readyFile), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	return Readiness{file}, err
}

// Set says that the agent runs, and whether it is ready.
func (r Readiness) Set(ready bool) error {
	pending := int16(unix.F_RDLCK)
	if ready {
		pending = unix.F_UNLCK
	}
	_, err := lockByte(r.file, unix.F_OFD_SETLK, pending, pendingByte)
	if err == nil {
		_, err = lockByte(r.file, unix.F_OFD_SETLK, unix.F_RDLCK, runningByte)
	}
	return err
}

// Close says that the agent has gone.
func (r Readiness) Close() { _ = r.file.Close() } // nothing was written

// AwaitReady returns once an agent runs with the state directory, and all that do
// have converged and, in a fleet, registered. A timeout of 0 is none.
func (d Dir) AwaitReady(ctx context.Context, timeout time.Duration) error {
	if d == "" {
		return ErrNoDir
	}
	for began := time.Now(); ; {
		lacking, err := d.readReadiness()
		if err != nil || lacking == "" {
			return err
		}
		if ctx.Err() != nil || timeout > 0 && time.Since(began) > timeout {
			return fmt.Errorf("this host is not ready after %v: %s", time.Since(began).Round(100*time.Millisecond), lacking)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (d Dir) readReadiness() (lacking string, err error) {
	absent := fmt.Sprintf("no agent has started with the state directory %s, or it has yet to join", d)
	file, err := os.Open(filepath.Join(string(d), readyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return absent, nil
	} else if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // nothing was written
	// Asking whether it runs before and after tells a ready agent from one that came or went meanwhile.
	for _, at := range []int64{runningByte, pendingByte, runningByte} {
		switch held, err := lockByte(file, unix.F_OFD_GETLK, unix.F_WRLCK, at); {
		case err != nil:
			return "", err
		case at == runningByte && !held:
			return absent, nil
		case at == pendingByte && held:
			return "its agent has not converged, or not registered: see the agent's output", nil
		}
	}
	return "", nil
}

// AgentRuns reports whether any agent has the state directory, ready or not.
func (d Dir) AgentRuns() bool {
	file, err := os.Open(filepath.Join(string(d), readyFile))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // nothing was written
	held, err := lockByte(file, unix.F_OFD_GETLK, unix.F_WRLCK, runningByte)
	return held && err == nil
}
