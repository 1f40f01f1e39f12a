package fsedit

import (
	"io"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// A handle is an open descriptor. Unlike an os.File it costs no allocation and
// no system calls of its own.
type handle struct {
	fd int
	at place
}

func (h handle) do(operation string, call func() error) error {
	if err := uninterrupted(call); err != nil {
		return &fs.PathError{Op: operation, Path: h.at.String(), Err: err}
	}
	return nil
}

func (h handle) Read(buffer []byte) (n int, err error) {
	err = h.do("read", func() (err error) {
		n, err = unix.Read(h.fd, buffer)
		return err
	})
	if err == nil && n == 0 && len(buffer) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

func (h handle) ReadAt(buffer []byte, offset int64) (read int, err error) {
	for n := 1; read < len(buffer) && err == nil; read += max(n, 0) {
		if n == 0 {
			return read, io.EOF
		}
		err = h.do("read", func() (err error) {
			n, err = unix.Pread(h.fd, buffer[read:], offset+int64(read))
			return err
		})
	}
	return read, err
}

func (h handle) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		err = h.do("write", func() error {
			n, err := unix.Write(h.fd, data[written:])
			written += max(n, 0)
			if n == 0 && err == nil {
				return io.ErrShortWrite
			}
			return err
		})
	}
	return written, err
}

func (h handle) Close() error {
	if err := unix.Close(h.fd); err != nil && err != unix.EINTR {
		return &fs.PathError{Op: "close", Path: h.at.String(), Err: err}
	}
	return nil
}

// release closes a handle through which no data was written, so no error matters.
func (h handle) release() { _ = h.Close() }

func (h handle) stat() (Entry, error) {
	var stat unix.Stat_t
	err := h.do("stat", func() error { return unix.Fstat(h.fd, &stat) })
	return newEntry(h.at, &stat), err
}

func (h handle) setModified(when time.Time) {
	stamp := unix.NsecToTimeval(when.UnixNano())
	_ = unix.Futimes(h.fd, []unix.Timeval{stamp, stamp}) // times are not managed
}

// sync takes a filesystem that cannot sync for one that need not.
func (h handle) sync() error {
	return h.do("sync", func() error {
		if err := unix.Fsync(h.fd); err != unix.EINVAL && err != unix.ENOTSUP {
			return err
		}
		return nil
	})
}
