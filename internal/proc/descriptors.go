package proc

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// descriptors are the files that connect one child to tend.
type descriptors struct {
	inherited []*os.File // the child's 0, 1, 2 and, if tethered, 3
	streams   []*stream
	tether    *tether
}

// open leaves whatever it opened to finish, also on failure.
func (d *descriptors) open(j job, owner *syscall.Credential) error {
	stdin, err := openInput(j.Stdin)
	if err != nil {
		return err
	}
	d.inherited = append(d.inherited, stdin)
	for _, sink := range []io.Writer{j.stdout, j.stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		if owner != nil {
			// Only a pipe's owner may reopen it as /dev/stdout. Where this
			// fails the change of user will too, with a better message.
			_ = w.Chown(int(owner.Uid), int(owner.Gid))
		}
		d.inherited = append(d.inherited, w)
		d.streams = append(d.streams, newStream(r, sink))
	}
	if j.tethered {
		d.tether, err = newTether()
		if err != nil {
			return err
		}
		d.inherited = append(d.inherited, d.tether.childEnd)
	}
	return nil
}

func (d *descriptors) started(leader int) {
	if d.tether != nil {
		d.tether.tie(leader)
	}
}

// finish collects the last output and closes everything.
func (d *descriptors) finish() {
	if d.tether != nil {
		d.tether.untie()
	}
	for _, file := range d.inherited {
		_ = file.Close()
	}
	for _, s := range d.streams {
		s.finish()
	}
}

// openInput holds text in a memory file. Unlike a pipe, that needs no writer
// which a child that does not read could block.
func openInput(text string) (*os.File, error) {
	if text == "" {
		return os.Open(os.DevNull)
	}
	fd, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "stdin")
	if _, err := file.WriteAt([]byte(text), 0); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// A tether kills a whole process group when tend dies, where the parent-death
// signal would spare the members of a shell pipeline. It is a pipe that only
// tend could write to, set to raise SIGKILL instead of SIGIO when it hangs up.
type tether struct{ childEnd, ourEnd *os.File }

func newTether() (*tether, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &tether{childEnd: r, ourEnd: w}, nil
}

// tie is best effort: without it the leader still gets the parent-death signal.
func (t *tether) tie(group int) {
	t.set(unix.F_SETOWN, -group)
	t.set(unix.F_SETSIG, int(unix.SIGKILL))
	t.set(unix.F_SETFL, unix.O_ASYNC)
}

func (t *tether) untie() {
	t.set(unix.F_SETFL, 0)
	_ = t.ourEnd.Close()
}

func (t *tether) set(command, value int) {
	_, _ = unix.FcntlInt(t.childEnd.Fd(), command, value)
}
