package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

const (
	destination      = "org.freedesktop.systemd1"
	managerPath      = "/org/freedesktop/systemd1"
	managerInterface = "org.freedesktop.systemd1.Manager"
	unitInterface    = "org.freedesktop.systemd1.Unit"

	systemBus = "/run/dbus/system_bus_socket"
)

// dial prefers a manager's own socket, as systemctl does, which works without a bus
// daemon. The system's is closed to others than root, who go through the bus.
func dial(ctx context.Context, uid int) (*dbus.Conn, error) {
	if uid != System {
		return dialUser(ctx, uid)
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return nil, errors.New("systemd is not running on this host, and no other service manager is supported")
	}
	if os.Geteuid() == 0 {
		return dialSocket(ctx, "/run/systemd/private", 0)
	}
	return dialSocket(ctx, systemBus, System)
}

func dialUser(ctx context.Context, uid int) (*dbus.Conn, error) {
	dir := "/run/user/" + strconv.Itoa(uid)
	if uid == os.Geteuid() {
		dir = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), dir)
	} else if os.Geteuid() != 0 {
		return nil, errors.New("only root can manage the services of another user")
	}
	bus, err := dialSocket(ctx, dir+"/systemd/private", uid)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, fmt.Errorf(`no systemd is running for user %d: "loginctl enable-linger %[1]d" keeps one running`, uid)
	}
	return bus, err
}

// dialSocket insists on the owner of a manager's socket, or a user could put a link
// to the system's in its place. The bus has none.
func dialSocket(ctx context.Context, path string, owner int) (*dbus.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, fmt.Errorf("cannot reach systemd: %w", err)
	}
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(ctx, hangUp)() // the handshake has no context of its own
	socket := conn.(*net.UnixConn)
	var bus *dbus.Conn
	if err = checkPeer(socket, owner); err == nil {
		bus, err = dbus.NewConn(socket, dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	}
	if err == nil {
		if err = handshake(ctx, bus, owner != System); err != nil {
			_ = bus.Close()
		}
	}
	if err != nil {
		hangUp()
		return nil, fmt.Errorf("cannot talk to systemd at %s: %w", path, err)
	}
	return bus, nil
}

func checkPeer(socket *net.UnixConn, owner int) error {
	raw, err := socket.SyscallConn()
	if err != nil || owner == System {
		return err
	}
	var peer *unix.Ucred
	failed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = cmp.Or(failed, err); err == nil && int(peer.Uid) != owner {
		err = fmt.Errorf("it leads to a process of user %d, not of user %d", peer.Uid, owner)
	}
	return err
}

func handshake(ctx context.Context, bus *dbus.Conn, direct bool) error {
	if err := bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return err
	}
	if !direct {
		return bus.Hello()
	}
	// systemd leaves a message unread that it receives with the end of the handshake,
	// until another one comes.
	timeouts := backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	for {
		attempt, cancel := context.WithTimeout(ctx, timeouts.NextBackOff())
		err := bus.Object(destination, managerPath).CallWithContext(attempt, "org.freedesktop.DBus.Peer.Ping", 0).Err
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}
