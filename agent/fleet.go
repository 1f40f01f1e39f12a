package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/groups"
	"github.com/tend/tend/internal/facts"
)

// Fleet says how a host takes part in a fleet. The zero value is a lone host, with
// an embedded store that starts if anything needs it.
type Fleet struct {
	// Store names the store. Its directory and the rest come from the [Options].
	Store    etcd.Config
	LeaseTTL time.Duration

	// These are what an agent registers. Capacity defaults to the number of CPUs.
	Capacity                   int
	Groups, Accepts            []string
	NoPolicy, NeverCoordinates bool

	// Kinds returns the kinds that need the store, for a host or, if that is nil, for
	// their schemas alone.
	Kinds func(*etcd.Host) []*resource.Kind
	// NewKinds returns all kinds, with helpers of their own, for a further engine.
	NewKinds func(*etcd.Host) []*resource.Kind
	// Duties run in an agent, from when it first uses the store until it stops.
	Duties []func(context.Context, *etcd.Host)
	// Keep, if set, holds an agent's credentials current, even if it only reports.
	Keep func(context.Context, *etcd.Store)
}

// ModuleCache returns the directory for modules from git.
func (o Options) ModuleCache() string { return filepath.Join(o.StateDir, modulesDir) }

// withKinds returns the options with the fleet's kinds among the others.
func (o Options) withKinds(host *etcd.Host) Options {
	if o.Fleet.Kinds != nil {
		o.Kinds, o.Fleet.Kinds = slices.Concat(o.Kinds, o.Fleet.Kinds(host)), nil
	}
	return o
}

// OpenStore returns the store for a command that only talks to it. It trusts the
// store as it is, since it is how people put one right.
func OpenStore(o Options, passive bool) *etcd.Store {
	config := o.storeConfig(passive)
	if config.Endpoints != nil {
		config.Dir = ""
	}
	return etcd.Open(config)
}

func (o Options) storeConfig(passive bool) etcd.Config {
	config := o.Fleet.Store
	if config.Passive = passive; o.StateDir != "" {
		config.Dir, _ = filepath.Abs(filepath.Join(o.StateDir, storeDir)) // what is wrong with it shows when it is used
	}
	return config
}

// member is this process in the fleet.
type member struct {
	*etcd.Host
	voice     *voice
	stop      context.CancelFunc
	duties    sync.WaitGroup
	readiness *etcd.Waiter
	caughtUp  sync.Once
	observed  *status.Set
}

// join makes nothing wait: an agent converges what it can while the store is away.
// It returns the options for the programs of the member, which must be closed.
func (o Options) join(p purpose) Options {
	config := o.storeConfig(p.dryRun && !p.watch)
	if o.Emit != nil {
		config.Warn = o.warn
	}
	store := etcd.Open(config)
	voice := &voice{dir: config.Dir, senior: p.command != "run"}
	identity := etcd.Identity{Describe: func() etcd.Registration { return o.registration(p) }, LeaseTTL: o.Fleet.LeaseTTL}
	if store.Embedded() {
		identity.Membership = etcd.Temporary
	} else {
		identity.Instance = instanceOf(config.Dir, !config.Passive)
	}
	if p.watch {
		identity.Membership, identity.WritesRecord = etcd.Persistent, voice.speaks
	}
	o.member = &member{Host: etcd.NewHost(store, identity), voice: voice, stop: func() {}, readiness: etcd.NewWaiter(), observed: o.Observed}
	return o.withKinds(o.member.Host)
}

// serve has an agent register and do its duties, though not by starting a store.
func (m *member) serve(o Options) {
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.duties.Go(func() {
		if err := m.showReadiness(ctx, o.StateDir); err != nil {
			m.Warn(`"tend agent wait" cannot see this agent: %v`, err)
		}
	})
	m.duties.Go(func() { m.takeOrders(ctx, o) })
	if o.Fleet.Keep != nil {
		m.duties.Go(func() { o.Fleet.Keep(ctx, m.Store) })
	}
	m.duties.Go(func() {
		if m.Embedded() && o.Fleet.Groups == nil {
			select {
			case <-m.Used():
			case <-ctx.Done():
				return
			}
		}
		m.Join()
		for _, duty := range o.Fleet.Duties {
			if !o.Noop {
				m.duties.Go(func() { duty(ctx, m.Host) })
			}
		}
		m.followFacts(ctx, o)
	})
}

func (m *member) followFacts(ctx context.Context, o Options) {
	changed := newDebouncer()
	m.duties.Go(func() { _ = facts.Follow(ctx, changed.poke) }) // a program that uses them says why it cannot
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed.due:
			gathered := facts.Gather(o.HostName, o.Labels)
			m.Amend(func(r *etcd.Registration) { r.Facts = gathered })
		}
	}
}

// noteSummary keeps the host's readiness. A host that only waits, as for its turn
// in a roll, stays as it was.
func (m *member) noteSummary(summary event.Summary) {
	if summary.Failed > 0 || summary.Blocked == 0 {
		m.SetReady(summary.Failed == 0)
	}
}

func (m *member) close() error {
	m.stop()
	m.duties.Wait()
	m.Close()
	m.voice.close()
	return m.Store.Close()
}

func (o Options) registration(p purpose) etcd.Registration {
	gathered, fleet := facts.Gather(o.HostName, o.Labels), o.Fleet
	return etcd.Registration{
		Facts: gathered, Capacity: cmp.Or(fleet.Capacity, gathered.CPUs),
		Groups: fleet.Groups, NoPolicy: fleet.NoPolicy, NeverCoordinates: fleet.NeverCoordinates, Accepts: fleet.Accepts, OwnProgram: p.command == "run",
	}
}

// instanceOf tells a directory, in this boot, from any other and from any copy.
func instanceOf(dir string, create bool) string {
	if create && dir != "" {
		_ = os.MkdirAll(dir, 0o700) // the state reports what is wrong
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var stat syscall.Stat_t
	_ = syscall.Stat(dir, &stat)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(boot, dir, stat.Dev, stat.Ino)))
}

func (m *member) inGroup(ctx context.Context, reader etcd.Reader, name string) (bool, error) {
	group, err := groups.Read(ctx, m.Store, reader, name)
	if err == nil && !group.Exists {
		err = resource.Wait("run_on names the instance group %q, which does not exist", name)
	}
	return group.Has(m.Name()), err
}
