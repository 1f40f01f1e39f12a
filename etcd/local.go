package etcd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/tend/tend/internal/embedded"
	"github.com/tend/tend/internal/private"
	"github.com/tend/tend/internal/unixsock"
)

const localSocket = "etcd.sock"

// localServer is the store of a lone host. All the processes with one state
// directory share it: whichever finds nobody at the socket runs it, until that
// process ends and the next one takes over.
type localServer struct {
	passive bool
	broken  atomic.Pointer[error]

	mu        sync.Mutex
	dir       string
	temporary bool
	member    *embedded.Member
	closed    bool
}

func (l *localServer) dial(ctx context.Context, _ string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errClosed
	}
	err := l.failure()
	if _, damaged := errors.AsType[*embedded.DamageError](err); damaged {
		return nil, err // a start that panicked still holds etcd's own locks
	}
	if err = l.prepare(); err == nil {
		if conn, err := unixsock.Dial(ctx, l.dir, localSocket); err == nil || l.member != nil {
			l.broken.Store(nil)
			return conn, err
		}
		err = l.start()
	}
	if err != nil && !errors.Is(err, embedded.ErrInUse) { // then its holder is about to listen, or to leave
		err = l.explain(err)
		l.broken.Store(&err)
	}
	if err != nil {
		return nil, err
	}
	l.broken.Store(nil)
	return unixsock.Dial(ctx, l.dir, localSocket)
}

func (l *localServer) explain(err error) error {
	advice := ""
	if _, damaged := errors.AsType[*embedded.DamageError](err); damaged {
		advice = ": restore that directory from a backup, or move it away to start with an empty store"
	}
	return fmt.Errorf("the embedded store in %s cannot be used: %w%s", l.dir, err, advice)
}

// prepare gives a passive user of a store that does not exist an empty one.
func (l *localServer) prepare() (err error) {
	if l.dir == "" {
		return errors.New("there is no state directory: set --state-dir")
	}
	if _, err := os.Lstat(l.dir); l.passive && errors.Is(err, fs.ErrNotExist) {
		dir, err := os.MkdirTemp("", "tend-store-")
		if err == nil {
			l.dir, l.temporary = dir, true
		}
		return err
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	return private.Check(l.dir)
}

func (l *localServer) start() error {
	member, err := embedded.Start(l.dir, func(config *embed.Config) { config.UnsafeNoFsync = l.temporary })
	if err != nil {
		return err
	}
	select {
	case <-member.ReadyNotify():
	case <-member.StopNotify():
		return errors.Join(errors.New("it stopped as it started"), member.Close())
	}
	listener, err := unixsock.Listen(l.dir, localSocket)
	if err != nil {
		return errors.Join(err, member.Close())
	}
	l.member = member
	member.Serve(listener)
	return nil
}

// failure returns why the store cannot start, if it is embedded and cannot.
func (l *localServer) failure() error {
	if l != nil {
		if err := l.broken.Load(); err != nil {
			return *err
		}
	}
	return nil
}

func (l *localServer) close() (err error) {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.member != nil {
		err = l.member.Close()
	}
	if l.temporary {
		err = errors.Join(err, os.RemoveAll(l.dir))
	}
	return err
}
