// Package embedded runs an etcd member inside this process.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime/debug"
	"sync"

	"github.com/gofrs/flock"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/private"
)

// ErrInUse says that another process has the directory.
var ErrInUse = errors.New("it is in use by another tend")

// Member is a running member. It has no listener for clients: its owner serves
// them, and so decides who may connect and for how long.
type Member struct {
	*etcdserver.EtcdServer
	etcd *embed.Etcd
	lock *flock.Flock

	stop    context.CancelFunc
	closing <-chan struct{}
	tasks   sync.WaitGroup
}

// Start runs the member whose state is in dir, making that if need be. As it is,
// the configuration is that of a lone member with no listener at all.
func Start(dir string, adjust func(*embed.Config)) (*Member, error) {
	lock, err := Lock(dir)
	if err != nil {
		return nil, err
	}
	config := loneMember(filepath.Join(dir, "data"))
	adjust(config)
	etcd, err := start(config)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &Member{EtcdServer: etcd.Server, etcd: etcd, lock: lock, stop: stop, closing: ctx.Done()}
	m.tasks.Go(func() { m.keepBounded(ctx) })
	return m, nil
}

// Serve takes clients at a listener, until the member is closed. Like etcd's own server, it
// puts up with the pings of an idle client, on which gRPC would hang up.
func (m *Member) Serve(listener net.Listener, options ...grpc.ServerOption) {
	pings := grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: embed.DefaultGRPCKeepAliveMinTime})
	server := v3rpc.Server(m.EtcdServer, nil, nil, append(options, pings)...)
	m.tasks.Go(func() { _ = server.Serve(listener) }) // it ends only when stopped
	m.tasks.Go(func() {
		<-m.closing
		server.Stop()
	})
}

// Lock takes a member's directory. etcd would wait for its own lock without end.
func Lock(dir string) (*flock.Flock, error) {
	if err := atomicfile.MkdirAll(dir); err != nil {
		return nil, err
	}
	lock := private.Lock(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if !locked {
		return nil, cmp.Or(err, ErrInUse)
	}
	return lock, nil
}

func loneMember(dir string) *embed.Config {
	config := embed.NewConfig()
	config.Dir, config.ListenClientUrls, config.ListenPeerUrls = dir, nil, nil
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	// A lone member elects itself after a tick or two, so short ticks start it sooner.
	config.TickMs, config.ElectionMs = 20, 200
	// What etcd deems fatal, such as a damaged log, must not end the process unexplained.
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewNopCore(), zap.WithFatalHook(raise{}), zap.WithPanicHook(raise{})))
	return config
}

type raise struct{}

func (raise) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	message := entry.Message
	for _, field := range fields {
		if cause, ok := field.Interface.(error); ok {
			message += ": " + cause.Error()
		}
	}
	panic(message)
}

// DamageError says that a member's data cannot be read.
type DamageError struct{ Cause any }

func (e *DamageError) Error() string { return fmt.Sprintf("its data is damaged (%v)", e.Cause) }

func start(config *embed.Config) (etcd *embed.Etcd, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // the database is mapped
	defer func() {
		if problem := recover(); problem != nil {
			err = &DamageError{problem}
		}
	}()
	if err := checkDatabase(filepath.Join(config.Dir, "member", "snap", "db")); err != nil {
		return nil, err
	}
	etcd, err = embed.StartEtcd(config)
	if err != nil && isDamage(err) {
		err = &DamageError{err}
	}
	return etcd, err
}

// Close stops the member and releases its directory.
func (m *Member) Close() error {
	m.stop()
	m.tasks.Wait()
	m.etcd.Close()
	return m.lock.Unlock()
}
