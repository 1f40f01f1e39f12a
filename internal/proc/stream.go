package proc

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A stream copies one of a child's output pipes to a sink that never fails.
type stream struct {
	pipe   *os.File
	sink   io.Writer
	copied chan struct{}
}

func newStream(pipe *os.File, sink io.Writer) *stream {
	s := &stream{pipe: pipe, sink: sink, copied: make(chan struct{})}
	go func() {
		defer close(s.copied)
		_, _ = io.Copy(sink, pipe) // ends at EOF, or at the deadline that finish sets
	}()
	return s
}

// finish ends the copying once the child has exited. It cannot wait for EOF,
// since a daemon may hold the pipe for ever, and need not: all that the child
// wrote has been copied or lies in the pipe.
func (s *stream) finish() {
	_ = s.pipe.SetReadDeadline(time.Unix(1, 0))
	<-s.copied
	_ = s.pipe.SetReadDeadline(time.Time{})

	fd := int(s.pipe.Fd())
	if unread, err := unix.IoctlGetInt(fd, unix.TIOCINQ); err == nil && unread > 0 {
		_, _ = io.CopyN(s.sink, s.pipe, int64(unread))
	}
	if hasWriters(fd) {
		discard(s.pipe)
		return
	}
	_ = s.pipe.Close()
}

func hasWriters(pipe int) bool {
	fds := []unix.PollFd{{Fd: int32(pipe), Events: unix.POLLIN}}
	_, err := unix.Poll(fds, 0)
	return err != nil || fds[0].Revents&unix.POLLHUP == 0
}

// discard takes over pipe and reads it until its writers are gone, to spare them
// SIGPIPE. A detached cat does the reading, because it can outlive tend.
func discard(pipe *os.File) {
	if program, err := findProgram("cat", defaultPath+":"+os.Getenv("PATH")); err == nil {
		cat := exec.Command(program)
		cat.Stdin, cat.Dir, cat.Env = pipe, "/", []string{}
		cat.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if cat.Start() == nil {
			_ = pipe.Close()
			go func() { _ = cat.Wait() }()
			return
		}
	}
	go func() {
		_, _ = io.Copy(io.Discard, pipe)
		_ = pipe.Close()
	}()
}
