package groups_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/etcd/groups"
)

type fleet struct {
	*testing.T
	server   *etcdtest.Server
	store    *etcd.Store
	hosts    map[string]*etcd.Host
	warnings chan string
}

func newFleet(t *testing.T, server *etcdtest.Server, hosts ...string) *fleet {
	f := &fleet{t, server, server.Store(), map[string]*etcd.Host{}, make(chan string, 100)}
	f.join(hosts...)
	return f
}

func (f *fleet) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// join gives leases so long that no host is given up within a test.
func (f *fleet) join(names ...string) {
	for _, name := range names {
		f.hosts[name] = f.server.Host(name, time.Hour, nil)
	}
}

func (f *fleet) kill(names ...string) {
	for _, name := range names {
		w := etcd.NewWaiter()
		lease, err := f.hosts[name].Lease(f.Context(), w)
		w.Close()
		f.check(err)
		f.hosts[name].Close()
		_, err = f.server.Client().Revoke(f.Context(), clientv3.LeaseID(lease))
		f.check(err)
	}
}

// keep starts a keeper that is no member.
func (f *fleet) keep() (stop func()) {
	config := f.server.Config()
	config.Warn = func(message string) { f.warnings <- message }
	store := etcd.Open(config)
	host := etcd.NewHost(store, etcd.Identity{Describe: func() (r etcd.Registration) { r.Facts.Name = "keeper"; return r }})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { groups.Keep(ctx, host) })
	stop = sync.OnceFunc(func() { cancel(); running.Wait(); host.Close(); _ = store.Close() })
	f.Cleanup(stop)
	return stop
}

func (f *fleet) tryDeclare(name string, spec *groups.Spec) error {
	d, err := groups.Declare(f.Context(), f.store, name, spec)
	if err != nil {
		return err
	}
	return d.Commit(f.Context())
}

func (f *fleet) declare(name string, spec groups.Spec) {
	f.Helper()
	f.check(f.tryDeclare(name, &spec))
}

// describe gives each group's members and capacity, and the hosts that are awaited.
func (f *fleet) describe() string {
	overview, err := groups.List(f.Context(), f.store)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(overview.Groups)) {
		g := overview.Groups[name]
		parts = append(parts, fmt.Sprintf("%s=%s/%d", name, strings.Join(g.Members, ","), g.Capacity))
	}
	return strings.Join(append(parts, overview.Awaited...), " ")
}

func (f *fleet) expect(want string) {
	f.Helper()
	if got := f.describe(); got != want {
		f.Fatalf("got %q, want %q", got, want)
	}
}

func (f *fleet) await(want string) {
	f.Helper()
	got := ""
	defer func() {
		if got != want {
			f.Logf("got %q", got)
		}
	}()
	etcdtest.Eventually(f, want, func() bool { got = f.describe(); return got == want })
}
