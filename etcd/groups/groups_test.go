package groups_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
	"github.com/tend/tend/etcd/groups"
)

func TestGroupsFollowTheirHosts(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		f := newFleet(t, server, "a", "b")
		f.declare("web", groups.Spec{Minimum: 3})
		f.expect("web=a,b/2")

		f.keep()
		short := server.Host("c", 3*time.Second, nil)
		f.await("web=a,b,c/3")
		f.join("d")
		short.Close()
		f.await("web=a,b,d/3")

		f.check(f.store.Cordon(t.Context(), "a", true))
		f.await("web=b,d/2")
		f.hosts["b"].Amend(func(r *etcd.Registration) { r.NoPolicy = true })
		f.await("web=d/1")
		f.declare("web", groups.Spec{Hosts: []string{"a", "b", "c", "e"}})
		f.expect("web=a,b,c/1")
		f.join("e")
		f.await("web=a,b,c,e/2")
	})
}

func TestAFreezeOutlastsItsKeeperAndLetsAnEditThrough(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		f := newFleet(t, server, "a", "b", "c")
		f.declare("all", groups.Spec{Percentage: 100})
		stop := f.keep()
		f.kill("b")
		f.await("all=a,b,c/2")
		f.kill("c")
		f.await("all=a,b,c/1 b c")
		if warning := <-f.warnings; !strings.Contains(warning, "frozen") || !strings.HasSuffix(warning, ": b, c") {
			t.Errorf("got %q", warning)
		}

		stop()
		f.keep()
		f.join("d", "b")
		f.await("all=a,b,c/2 c")
		f.declare("new", groups.Spec{Minimum: 1})
		f.expect("all=a,b,c/2 new=d/1 c")
		f.check(f.store.Forget(t.Context(), "c"))
		f.await("all=a,b,d/3 new=d/1")
	})
}

func TestHostsAskForGroups(t *testing.T) {
	t.Parallel()
	f := newFleet(t, etcdtest.Embedded(t), "a", "b", "c")
	f.keep()
	f.declare("web", groups.Spec{Hosts: []string{"a"}})
	f.declare("dmz", groups.Spec{Hosts: []string{"c"}, Controller: "web"})
	asker := f.server.Host("d", 3*time.Second, nil)
	asker.Amend(func(r *etcd.Registration) { r.Groups = []string{"web", "dmz", "own", "no/name"} })
	f.await("dmz=c/1 own=d/1 web=a,d/2")
	asker.Close()
	f.await("dmz=c/1 own=/0 web=a/1")
	f.check(f.store.Forget(t.Context(), "d"))
	f.await("dmz=c/1 web=a/1")
}

func TestControllersMustExistAndFormNoCycle(t *testing.T) {
	t.Parallel()
	f := newFleet(t, etcdtest.Embedded(t))
	f.declare("main", groups.Spec{})
	f.declare("dmz", groups.Spec{Controller: "main"})
	f.declare("vault", groups.Spec{Controller: "dmz"})
	for want, err := range map[string]error{
		`the controller "mian" is not a group. Did you mean "main"?`: f.tryDeclare("x", &groups.Spec{Controller: "mian"}),
		"cycle: main -> vault -> dmz -> main":                        f.tryDeclare("main", &groups.Spec{Controller: "vault"}),
		"cycle: x -> x":                                              f.tryDeclare("x", &groups.Spec{Controller: "x"}),
		`it is the controller of "dmz"`:                              f.tryDeclare("main", nil),
		`"a/b" cannot name a group`:                                  f.tryDeclare("a/b", nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	f.check(f.tryDeclare("vault", nil))
	f.expect("dmz=/0 main=/0")
}

func TestDeclarationsAndTheKeeperUndoNothing(t *testing.T) {
	t.Parallel()
	etcdtest.Each(t, func(t *testing.T, server *etcdtest.Server) {
		f := newFleet(t, server, "a")
		f.keep()
		var declaring sync.WaitGroup
		for i := range 6 {
			declaring.Go(func() {
				if err := f.tryDeclare(fmt.Sprint("g", i), &groups.Spec{Rebalance: true, Minimum: 1}); err != nil {
					t.Error(err)
				}
			})
		}
		f.join("b", "c", "d", "e", "f")
		declaring.Wait()
		etcdtest.Eventually(t, "each host has one group", func() bool {
			have := f.describe()
			return !slices.ContainsFunc(strings.Fields("a b c d e f"), func(host string) bool { return !strings.Contains(have, "="+host+"/") })
		})
	})
}

func TestMembersAreWrittenOnlyWhenTheyChange(t *testing.T) {
	t.Parallel()
	f := newFleet(t, etcdtest.Embedded(t), "a")
	f.keep()
	f.declare("one", groups.Spec{Minimum: 1, Hosts: []string{"a"}})
	f.declare("one2", groups.Spec{Percentage: 100})
	written := func() int64 {
		snapshot, err := f.store.List(t.Context(), etcd.GroupsSpace)
		f.check(err)
		return snapshot.Get("groups/named/one/members").Modified
	}
	before := written()
	f.hosts["a"].Amend(func(r *etcd.Registration) { r.Ready = false })
	f.join("b", "c")
	f.declare("one", groups.Spec{Hosts: []string{"a", "nobody"}})
	f.kill("b", "c")
	f.await("one=a/1 one2=a,b,c/1 b c")
	if after := written(); after != before {
		t.Errorf("they were written at %d and again at %d", before, after)
	}
}

func TestNothingIsAssignedFromAStoreInDoubt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, etcdtest.Embedded(t), "a")
	f.keep()
	f.hosts["a"].Amend(func(r *etcd.Registration) { r.Groups = []string{"web"} })
	f.await("web=a/1")
	f.server.Wipe()
	for warning := ""; !strings.Contains(warning, "wiped"); {
		warning = <-f.warnings
	}
	etcdtest.Eventually(t, "a declaration is refused", func() bool {
		err := f.tryDeclare("other", &groups.Spec{})
		return err != nil && strings.Contains(err.Error(), "wiped")
	})
	w := etcd.NewWaiter()
	defer w.Close()
	if membership, err := groups.Read(t.Context(), f.store, w, "web"); err == nil {
		t.Errorf("got %+v", membership)
	}
	f.expect("")
	f.check(f.store.RenewEpoch(t.Context(), true))
	f.await("web=a/1")
}
