package proc

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// drainDelay spares quick commands the cost of a second process. Checks run far more
// often, and matter less.
const drainDelay, checkDrainDelay = 20 * time.Millisecond, time.Second

// drainScript reads a command's output once its own input ends, which is when tend dies.
const drainScript = "read _; cat <&3 & cat <&4"

// drainIfKilled keeps a command from dying of SIGPIPE in the middle of its work when tend is
// killed. stop must be called before the streams are finished.
func (l *listing) drainIfKilled(streams []*stream, isCheck bool) (stop func()) {
	delay := drainDelay
	if isCheck {
		delay = checkDrainDelay
	}
	ready := make(chan func(), 1)
	timer := time.AfterFunc(delay, func() {
		end, err := startDrain(streams)
		if err != nil {
			end = func() {} // then the next process waits for its children too
		} else {
			l.amend(func() { l.Drained = true })
		}
		ready <- end
	})
	return func() {
		if !timer.Stop() {
			(<-ready)()
		}
	}
}

func startDrain(streams []*stream) (end func(), err error) {
	shell := exec.Command("/bin/sh", "-c", drainScript)
	shell.Dir, shell.Env = "/", []string{"PATH=" + defaultPath + ":" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, s := range streams {
		pipe, err := reopen(s.pipe)
		if err != nil {
			return nil, err
		}
		defer func() { _ = pipe.Close() }() // it was not even read
		shell.ExtraFiles = append(shell.ExtraFiles, pipe)
	}
	_, err = shell.StdinPipe() // Wait closes it
	if err == nil {
		err = shell.Start()
	}
	return func() {
		_ = shell.Process.Kill()
		_ = shell.Wait()
	}, err
}

// reopen gives a pipe's reading end flags of its own: tend's does not block, and cat's must.
func reopen(pipe *os.File) (*os.File, error) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return nil, err
	}
	var path string
	err = conn.Control(func(fd uintptr) { path = fmt.Sprintf("/proc/self/fd/%d", fd) })
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}
