package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/internal/facts"
)

const (
	shortTTL = 2 * time.Second
	longTTL  = time.Hour
)

func newHost(t *testing.T, store *etcd.Store, name, instance string, ttl time.Duration) *etcd.Host {
	host := etcd.NewHost(store, etcd.Identity{
		Instance: instance, LeaseTTL: ttl, Membership: etcd.Persistent,
		Describe: func() etcd.Registration { return etcd.Registration{Facts: facts.Facts{Name: name}} },
	})
	t.Cleanup(host.Close)
	host.Join()
	return host
}

func awaitAdmission(t *testing.T, host *etcd.Host) {
	t.Helper()
	etcdtest.Until(t, host.Name()+" is admitted", func(reader etcd.Reader) bool { return host.Admitted(t.Context(), reader) == nil })
}

func awaitMembers(t *testing.T, store *etcd.Store, want string) {
	t.Helper()
	etcdtest.Until(t, "the members are "+want, func(reader etcd.Reader) bool {
		snapshot, _ := store.ReadOwn(t.Context(), reader, etcd.HostsSpace)
		var have []string
		for _, m := range etcd.Members(snapshot) {
			have = append(have, fmt.Sprint(m.Name, ":", m.Live))
		}
		return snapshot.Stale == nil && strings.Join(have, " ") == want
	})
}

func presence(t *testing.T, store *etcd.Store, name string) *etcd.Entry {
	return must(store.List(t.Context(), etcd.HostsSpace)).Get("hosts/" + name + "/presence")
}

func TestAHostRegistersAgainAfterAnyOutage(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		cable := etcdtest.NewCable(t, server.URL)
		cable.Cut()
		host := newHost(t, cable.Store(), "a", "1", shortTTL)
		etcdtest.Until(t, "it knows that it is out", func(reader etcd.Reader) bool { return etcd.IsUnavailable(host.Admitted(t.Context(), reader)) })
		cable.Mend()
		awaitMembers(t, server.Store(), "a:true")
		cable.Cut()
		awaitMembers(t, server.Store(), "a:false")
		cable.Mend()
		awaitMembers(t, server.Store(), "a:true")
		server.Wipe()
		awaitMembers(t, server.Store(), "a:true")
	})
}

func TestASecondLiveAgentIsRefusedAndARestartMovesNothing(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		store := server.Store()
		first := server.Host("a", longTTL, nil)
		before := presence(t, store, "a")
		second := newHost(t, server.Store(), "a", "another machine", longTTL)
		if err := <-second.Refused(); !strings.Contains(err.Error(), `"a"`) {
			t.Errorf("got %v", err)
		}
		second.Close()
		first.Close()
		awaitAdmission(t, newHost(t, server.Store(), "a", "a", longTTL))
		if after := presence(t, store, "a"); after.Modified != before.Modified {
			t.Error("the presence was written again")
		}
	})
}

func TestARebootedHostTakesItsLeaseOver(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		server.Host("a", 4*time.Second, nil).Close()
		rebooted := newHost(t, server.Store(), "a", "next boot", 4*time.Second)
		awaitAdmission(t, rebooted)
		select {
		case err := <-rebooted.Refused():
			t.Error(err)
		default:
		}
	})
}

func TestHeartbeatsWriteNothing(t *testing.T) {
	t.Parallel()
	server := etcdtest.Embedded(t)
	store := server.Store()
	server.Host("a", 6*time.Second, nil)
	before, client := must(store.List(t.Context())).Revision, server.Client()
	lease, least := clientv3.LeaseID(presence(t, store, "a").Lease), int64(6)
	etcdtest.Eventually(t, "the lease is renewed", func() bool {
		left := must(client.TimeToLive(t.Context(), lease)).TTL
		least = min(least, left)
		return left > least
	})
	if after := must(store.List(t.Context())).Revision; after != before {
		t.Errorf("the revision went from %d to %d", before, after)
	}
}

func campaign(t *testing.T, host *etcd.Host) (terms <-chan context.Context, resign func()) {
	won := make(chan context.Context, 10)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := host.Campaign(ctx, "seat", "", func(term context.Context) { won <- term; <-term.Done() }); err != nil {
			t.Error(err)
		}
	})
	resign = func() { cancel(); running.Wait() }
	t.Cleanup(resign)
	return won, resign
}

func TestACoordinatorPastItsLeaseIsCancelledAndFenced(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		cable := etcdtest.NewCable(t, server.URL)
		first := newHost(t, cable.Store(), "a", "1", shortTTL)
		firstTerms, _ := campaign(t, first)
		old := <-firstTerms
		second := server.Host("b", longTTL, nil)
		secondTerms, resign := campaign(t, second)

		cable.Cut()
		current := <-secondTerms
		<-old.Done()
		cable.Mend()
		// A process that was paused has yet to learn that its context has ended.
		if _, err := server.Store().Commit(context.WithoutCancel(old), nil, etcd.Put("k", "old")); !errors.Is(err, etcd.ErrDeposed) {
			t.Errorf("the deposed coordinator's write gave %v", err)
		}
		must(second.Commit(current, nil, etcd.Put("k", "current")))

		resign()
		<-firstTerms // long before the lease of an hour has run out
	})
}

func TestNoTermOutlastsItsEpoch(t *testing.T) {
	t.Parallel()
	server := etcdtest.Embedded(t)
	terms, _ := campaign(t, server.Host("a", longTTL, nil))
	old := <-terms
	must(0, server.Store().RenewEpoch(t.Context(), true)) // accepted before the host could doubt it
	<-old.Done()
	<-terms
}

func slot(semaphore string, limit int) etcd.Slot {
	return etcd.Slot{Semaphore: semaphore, Program: "p", Limit: limit}
}

func take(t *testing.T, host *etcd.Host, slots ...etcd.Slot) error {
	w := etcd.NewWaiter()
	defer w.Close()
	return host.TakeSlots(t.Context(), w, slots)
}

func TestASlotOutlivesItsHostsLease(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		a, b := server.Host("a", shortTTL, nil), server.Host("b", longTTL, nil)
		must(0, take(t, a, slot("roll", 1)))
		a.Close()
		awaitMembers(t, b.Store, "a:false b:true")

		err := take(t, b, slot("free", 1), slot("roll", 5))
		if full, ok := errors.AsType[*etcd.FullError](err); !ok || full.Semaphore != "roll" || fmt.Sprint(full.Holders) != "[a]" {
			t.Fatalf("got %v", err)
		}
		if held := etcd.Slots(must(b.List(t.Context(), etcd.SlotsSpace))); len(held) != 1 {
			t.Errorf("some of several slots were taken: %v", held)
		}
		must(0, take(t, server.Host("a", shortTTL, nil), slot("roll", 1)))
	})
}

func TestASemaphoreIsNeverOverItsLimit(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		var inside atomic.Int32
		var hosts sync.WaitGroup
		for i := range 8 {
			host := server.Host(fmt.Sprint("h", i), longTTL, nil)
			hosts.Go(func() {
				for range 5 {
					slots := []etcd.Slot{slot("roll", 2)}
					etcdtest.Until(t, "there is a slot", func(reader etcd.Reader) bool { return host.TakeSlots(t.Context(), reader, slots) == nil })
					count := inside.Add(1)
					if held := must(host.List(t.Context(), etcd.SlotsSpace)).Entries; count > 2 || len(held) > 2 {
						t.Errorf("%d hosts are inside, with %d slots", count, len(held))
					}
					inside.Add(-1)
					must(0, host.FreeSlots(t.Context(), slots...))
				}
			})
		}
		hosts.Wait()
	})
}

func TestTheFleetsValuePrevailsAndThenTheOldest(t *testing.T) {
	server := etcdtest.Embedded(t)
	store := server.Store()
	prevailing := func() string {
		v := must(store.ListValues(t.Context(), "k"))[0]
		return v.Writer + ":" + string(v.Value)
	}
	put(t, store, etcd.ValueKey("z", "k"), "first")
	put(t, store, etcd.ValueKey("a", "k"), "second")
	if got := prevailing(); got != "z:first" {
		t.Errorf("got %s", got)
	}
	must(store.SetValue(t.Context(), "k", new("")))
	put(t, store, etcd.ValueKey("a", "k"), "again")
	if got := prevailing(); got != "-:" {
		t.Errorf("got %s", got)
	}
	if _, err := store.SetValue(t.Context(), "k", new(strings.Repeat("x", etcd.MaxValue+1))); err == nil || !strings.Contains(err.Error(), `"k" is too large`) {
		t.Errorf("got %v", err)
	}
}

func TestAfterAnOutageLongerThanTheLeaseNoHostIsTakenForLost(t *testing.T) {
	t.Parallel()
	server := etcdtest.Embedded(t)
	cable := etcdtest.NewCable(t, server.URL)
	a := newHost(t, cable.Store(), "a", "1", shortTTL)
	newHost(t, cable.Store(), "b", "2", shortTTL)
	live := func(reader etcd.Reader) (count int, err error) {
		members, err := a.Members(t.Context(), reader)
		for _, m := range members {
			if m.Live {
				count++
			}
		}
		return count, err
	}
	etcdtest.Until(t, "both are seen", func(reader etcd.Reader) bool { count, _ := live(reader); return count == 2 })
	cable.Cut()
	awaitMembers(t, server.Store(), "a:false b:false")
	w := etcd.NewWaiter()
	defer w.Close()
	if _, err := live(w); !etcd.IsUnavailable(err) {
		t.Errorf("a host that has missed its lease was given the members: %v", err)
	}
	cable.Mend()
	etcdtest.Until(t, "the fleet is steady", func(reader etcd.Reader) bool { count, err := live(reader); return err == nil && count == 2 })
}
