package etcd

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tend/tend/internal/broadcast"
)

// Identity says who a host is.
type Identity struct {
	// Describe returns what the host registers. It is called when that is first needed.
	Describe func() Registration
	// Instance is the same for the processes that may share the name: those with one
	// state directory, in one boot.
	Instance   string
	LeaseTTL   time.Duration
	Membership Membership
	// WritesRecord, if set, reports whether this is the one, of the processes that share the
	// name, whose registration counts.
	WritesRecord func() bool
}

// Membership is how a process takes part in the fleet.
type Membership uint8

const (
	// Unregistered acts in the host's name and does not register, so that a single run
	// neither moves membership nor collides with the host's agent.
	Unregistered Membership = iota
	// Temporary registers, and leaves when it is closed.
	Temporary
	// Persistent registers, and stays for the rest of its lease, so that a restart moves nothing.
	Persistent
)

// Host is this process as a part of the fleet. Like its store, it costs nothing
// until it is used.
type Host struct {
	*Store
	identity          Identity
	describe          func() Registration
	ctx               context.Context
	cancel            context.CancelFunc
	tasks             sync.WaitGroup
	edited            *Waiter
	refused           chan error
	tried             chan struct{} // closed once it has registered, or failed to
	ready, readyKnown atomic.Bool
	changes, edits    broadcast.Notifier
	contention        contention

	mu           sync.Mutex
	registration *Registration
	joined       bool
	lease        Lease
	unregistered error // why it is not registered
	lineages     map[string]Lineage
	serving      map[string]bool
	running      map[string]Running
	// The lease is sure to last until leasedUntil, and others to be back by stableFrom.
	leasedUntil, stableFrom time.Time
}

// NewHost returns a host that has yet to join. Closing it leaves the store open.
func NewHost(store *Store, identity Identity) *Host {
	if identity.LeaseTTL == 0 {
		identity.LeaseTTL = DefaultLeaseTTL
	}
	h := &Host{
		Store: store, identity: identity, describe: sync.OnceValue(identity.Describe), edited: NewWaiter(),
		refused: make(chan error, 1), tried: make(chan struct{}), lineages: map[string]Lineage{},
		serving: map[string]bool{}, running: map[string]Running{},
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h
}

// Name returns the host's name.
func (h *Host) Name() string { return h.describe().Facts.Name }

// LeaseTTL returns how long the host may be silent.
func (h *Host) LeaseTTL() time.Duration { return h.identity.LeaseTTL }

// Registration returns what the host says of itself.
func (h *Host) Registration() Registration {
	h.mu.Lock()
	defer h.mu.Unlock()
	registration := h.describe()
	if h.registration != nil {
		registration = *h.registration
	}
	registration.Ready = h.ready.Load()
	return registration
}

// Amend changes what the host says of itself, but for its name and readiness.
func (h *Host) Amend(amend func(*Registration)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.registration == nil {
		h.registration = new(h.describe())
	}
	before := *h.registration
	amend(h.registration)
	h.registration.Facts.Name = before.Facts.Name
	if !reflect.DeepEqual(before, *h.registration) {
		h.edited.Wake()
	}
}

// Join begins to register the host, and to keep it registered through any outage.
func (h *Host) Join() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.joined && h.identity.Membership != Unregistered && h.ctx.Err() == nil {
		h.joined = true
		h.tasks.Go((&registrar{Host: h}).run)
	}
}

// Refused gives an error if another live agent had the name first.
func (h *Host) Refused() <-chan error { return h.refused }

// Admitted returns an error until the host may act in its name, and then tells the reader.
func (h *Host) Admitted(ctx context.Context, reader Reader) error {
	if err := CheckName("host", h.Name()); err != nil || h.identity.Membership == Unregistered {
		return err
	}
	h.Join()
	awaitFirst(ctx, reader, h.tried)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	h.mu.Lock()
	absent := h.unregistered != nil
	h.mu.Unlock()
	if !absent {
		return nil
	}
	reader.Subscribe(h.changes.Listen)
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unregistered
}

func (h *Host) setRegistered(lease Lease, unregistered error) {
	h.mu.Lock()
	changed := lease != h.lease || (unregistered == nil) != (h.unregistered == nil)
	h.lease, h.unregistered = lease, unregistered
	closeOnce(h.tried)
	h.mu.Unlock()
	if changed {
		h.changes.Notify()
	}
}

// Lease returns the lease that ends with the host, and tells the reader of the next.
// An unregistered process gets that of the host's agent, or else one that outlasts it by one TTL.
func (h *Host) Lease(ctx context.Context, reader Reader) (Lease, error) {
	if h.identity.Membership == Unregistered {
		return h.borrowLease(ctx, reader)
	}
	reader.Subscribe(h.changes.Listen)
	if err := h.Admitted(ctx, reader); err != nil {
		return 0, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lease, nil
}

func (h *Host) borrowLease(ctx context.Context, reader Reader) (Lease, error) {
	key := PresenceKey(h.Name())
	snapshot, err := h.ReadOwn(ctx, reader, key)
	if err != nil {
		return 0, err
	}
	if presence := snapshot.Get(key); presence != nil {
		return presence.Lease, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lease == 0 && !h.config.Passive {
		lease, err := h.Grant(ctx, h.identity.LeaseTTL)
		if err != nil {
			return 0, err
		}
		h.lease = lease
		h.tasks.Go(func() { h.keepAlive(h.ctx, lease, h.identity.LeaseTTL, func(time.Time) {}) })
	}
	return h.lease, nil
}

// Close ends the heartbeat.
func (h *Host) Close() {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.tasks.Wait()
}

// ErrNameTaken is wrapped by the refusal of a second agent.
var ErrNameTaken = errors.New("a live agent has that name already")
