package state

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// RegistrationLock decides which of the agents with one state directory says what the host's
// labels and groups are: "tend agent" if there is one, and else the first "tend run".
// Each holds a byte of one file, for as long as its process lives.
type RegistrationLock struct {
	dir       string
	preferred bool
	file      *os.File
}

const preferredByte, otherByte = 0, 1

// RegistrationLock returns the lock of one agent, which is preferred if it is "tend agent".
func (d Dir) RegistrationLock(preferred bool) *RegistrationLock {
	return &RegistrationLock{dir: d.Store(), preferred: preferred}
}

// Holds reports whether this agent is the one. It is called from one goroutine. If the file
// cannot be had, the agent is taken to be the only one.
func (l *RegistrationLock) Holds() bool {
	if l.file == nil {
		_ = os.MkdirAll(l.dir, 0o700)
		file, err := os.OpenFile(filepath.Join(l.dir, "voice.lock"), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return true
		}
		l.file = file
	}
	if l.preferred {
		_, _ = lockByte(l.file, unix.F_OFD_SETLK, unix.F_WRLCK, preferredByte) // there is only one
		return true
	}
	if held, _ := lockByte(l.file, unix.F_OFD_GETLK, unix.F_WRLCK, preferredByte); held {
		return false
	}
	_, err := lockByte(l.file, unix.F_OFD_SETLK, unix.F_WRLCK, otherByte)
	return err == nil
}

// Close gives the lock up.
func (l *RegistrationLock) Close() {
	if l.file != nil {
		_ = l.file.Close() // nothing was written
	}
}
