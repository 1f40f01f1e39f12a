package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tend/tend/etcd/internal/pki"
	"github.com/tend/tend/etcd/internal/wire"
	"github.com/tend/tend/internal/atomicfile"
	"github.com/tend/tend/internal/private"
)

// JoinedPath returns where a host that has joined keeps its bundle.
func JoinedPath(stateDir string) string { return filepath.Join(stateDir, "host.bundle") }

// HideTokens makes a text fit for a log, in which a token would let anyone join.
func HideTokens(text string) string { return wire.HideTokens(text) }

// Applicant is a host that wants to join.
type Applicant struct {
	StateDir string
	Name     string
	// Exact refuses a name that is in use, to which a number is otherwise added.
	Exact bool
	// Warn is told why the join has to wait.
	Warn func(string)
}

// Join trades a token for a bundle, unless the host has one. It waits for as long
// as the servers are out of reach.
func Join(ctx context.Context, token string, host Applicant) (*Bundle, error) {
	ticket, err := wire.ParseTicket(token)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.MkdirAll(host.StateDir); err != nil {
		return nil, err
	}
	if err := private.Check(host.StateDir); err != nil {
		return nil, err
	}
	leave, err := takeTurn(ctx, JoinedPath(host.StateDir)+".lock")
	if err != nil {
		return nil, fmt.Errorf("joining the fleet: %w", err)
	}
	defer leave()
	b, err := Load(JoinedPath(host.StateDir))
	if errors.Is(err, fs.ErrNotExist) {
		b = &Bundle{path: JoinedPath(host.StateDir)}
		err = b.trade(wire.JoinRequest{Secret: ticket.Secret, Name: host.Name, Exact: host.Exact}, func(request wire.JoinRequest) (wire.Issued, error) {
			return wire.Insist(ctx, ticket.Route(), wire.Join, request, host.Warn)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("joining the fleet: %w", err)
	}
	if b.ticket = &ticket; b.route().CA != ticket.CA {
		return nil, fmt.Errorf("this host has joined another fleet than the token's: to leave that one, delete %s", b.path)
	}
	return b, nil
}

// takeTurn keeps agents that start together in one state directory from joining as two hosts.
func takeTurn(ctx context.Context, path string) (leave func(), err error) {
	lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	flock := func(how int) error { return syscall.Flock(int(lock.Fd()), how|syscall.LOCK_NB) }
	for err = flock(syscall.LOCK_EX); errors.Is(err, syscall.EWOULDBLOCK) && ctx.Err() == nil; err = flock(syscall.LOCK_EX) {
		time.Sleep(20 * time.Millisecond)
	}
	if err != nil {
		return nil, errors.Join(cmp.Or(context.Cause(ctx), err), lock.Close())
	}
	return func() { _, _ = flock(syscall.LOCK_UN), lock.Close() }, nil // nothing was written
}

// trade saves its key before it asks. The server knows a host by that key, so one
// that never got the answer gets the same name at its next try.
func (b *Bundle) trade(request wire.JoinRequest, ask func(wire.JoinRequest) (wire.Issued, error)) error {
	var key pki.Key
	pending := b.path + ".key"
	if data, err := os.ReadFile(pending); err != nil || json.Unmarshal(data, &key) != nil {
		key = pki.NewKey()
		data, _ = json.Marshal(key) // plain fields
		if err := atomicfile.Replace(pending, data, func(*os.File) error { return nil }); err != nil {
			return err
		}
	}
	request.Key = key.Public
	issued, err := ask(request)
	if err == nil {
		err = b.adopt(issued, key.Private)
	}
	if err != nil {
		return err
	}
	return os.Remove(pending)
}

func (b *Bundle) rejoin(ctx context.Context) error {
	route, was := b.route(), b.Holder()
	route.Certificate = nil
	return b.trade(wire.JoinRequest{Secret: b.ticket.Secret, Name: was.Name, Exact: true, Was: was.User()}, func(request wire.JoinRequest) (wire.Issued, error) {
		return wire.Ask(ctx, route, wire.Join, request)
	})
}
