package fleet

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tend/tend/campaign/fleet/history"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/etcd"
)

// The deployments, whose programs are in testdata.
const app, pool, puppet = "app", "pool", "puppet"

var deployments = []string{app, pool, puppet}

// The kinds of release. A bad one fails on all hosts but the first.
const good, bad = "good", "bad"

// update is a "tend deploy" that may or may not get to be stored.
type update struct {
	deployment, release string
	flags               []string
}

// slots is the limit of the semaphore. It is below the size of most waves.
func (f *fleet) slots() int { return 1 + len(f.agents)/10 }

func (f *fleet) newUpdate(deployment, kind string) update {
	f.releases++
	u := update{deployment: deployment, release: fmt.Sprint(kind, f.releases)}
	// A release that may fail on hosts is one that a host's absence does not stop.
	tolerated := len(f.agents) * f.random.IntN(2)
	switch deployment {
	case app:
		if kind == bad {
			tolerated = 0
		}
		u.flags = []string{"--var", fmt.Sprint("limit=", f.slots()), "--canary", fmt.Sprint(f.random.IntN(2)), "--batch", pick(f, "25%", "50%", "100%")}
	case pool:
		u.flags = []string{"--var", fmt.Sprint("size=", 1+f.random.IntN(len(f.agents)-1))}
	case puppet:
		u.flags = []string{"--var", "hosts=" + strings.Join(names(f.agents), ",")}
	}
	// Going back from a first release uninstalls, and nothing here is ever to be reverted.
	first := f.recorder.State().Deployment(deployment).Current == nil
	u.flags = append(u.flags, "--max-failures", fmt.Sprint(tolerated), fmt.Sprint("--no-rollback=", first))
	return u
}

func pick[T any](f *fleet, among ...T) T { return among[f.random.IntN(len(among))] }

func names(machines []*machine) (names []string) {
	for _, m := range machines {
		names = append(names, m.name)
	}
	return names
}

func (f *fleet) send(u update) error {
	_, err := f.try(append([]string{
		"deploy", u.deployment, "testdata/" + u.deployment + ".hcl", "--all-hosts", "--detach", "--var", "root=" + f.root, "--var", "release=" + u.release,
	}, u.flags...)...)
	return err
}

func labelOf(release *deploy.Release, label string) string {
	if release == nil {
		return ""
	}
	return release.About.Labels[label]
}

// begin returns once the updates are stored.
func (f *fleet) begin(updates ...update) {
	for _, u := range updates {
		stored := func() error {
			latest := f.recorder.State().Deployment(u.deployment).Update
			return expect(labelOf(&latest.Release, history.ReleaseLabel) == u.release, "the latest is %d", latest.Revision)
		}
		f.await(u.release+" is sent", func() error {
			if stored() == nil { // the reply was lost
				return nil
			}
			return f.send(u)
		})
		f.await(u.release+" is stored", stored)
	}
}

func (f *fleet) underWay() (err error) {
	state := f.recorder.State()
	for _, name := range deployments {
		u := state.Deployment(name).Update
		err = errors.Join(err, expect(u.State.Ended(), "update %d of %s is %s, in %q: %v, %v", u.Revision, name, u.State, u.Phase, u.Cluster, u.Hosts))
	}
	return err
}

// succeed rolls out good releases. On a busy machine a host may miss its lease with no
// fault at all, which rightly fails an update, so there are a few tries.
func (f *fleet) succeed(pending ...string) {
	f.t.Helper()
	pending = slices.Clone(pending)
	for try := 1; len(pending) > 0; try++ {
		for _, name := range pending {
			f.begin(f.newUpdate(name, good))
		}
		f.await("the updates end", f.underWay)
		pending = slices.DeleteFunc(pending, func(name string) bool {
			u := f.recorder.State().Deployment(name).Update
			if u.State != deploy.Successful && try == 5 {
				f.t.Fatalf("with no fault, update %d of %s is %s: %s", u.Revision, name, u.State, u.Reason)
			}
			return u.State == deploy.Successful
		})
	}
}

// converge waits for the fleet to be as the store says, with no help but the fix for a bad
// release, which succeeds if all hosts that it would fail on are away.
func (f *fleet) converge() {
	f.t.Helper()
	f.await("the updates end", f.underWay)
	if strings.HasPrefix(labelOf(f.recorder.State().Deployment(app).Current, history.ReleaseLabel), bad) {
		f.succeed(app)
	}
	f.await("the fleet converges", f.diverged)
}

// diverged tells how the fleet differs from its deployments.
func (f *fleet) diverged() error {
	state := f.recorder.State()
	members := state.Members(pool)
	size, _ := strconv.Atoi(labelOf(state.Deployment(pool).Current, "size"))
	left := append(state.Under(etcd.SlotsSpace), state.Under(etcd.WorkSpace)...)
	err := errors.Join(f.underWay(), expect(len(left) == 0, "the store has %v", left), expect(len(members) == size, "the group of %d has %v", size, members))
	want := map[string]string{
		"release":  labelOf(state.Deployment(app).Current, history.ReleaseLabel),
		"catalog":  labelOf(state.Deployment(puppet).Current, history.ReleaseLabel),
		"static":   "static",
		"anchored": "anchored",
	}
	for _, m := range f.agents {
		for name, content := range want {
			err = errors.Join(err, expect(m.read(name) == content, "%s has the %s %q, not %q", m, name, m.read(name), content))
		}
		// One that has left keeps its file for the delay before a revert.
		if isMember := slices.Contains(members, m.name); isMember || thorough() {
			err = errors.Join(err, expect(isMember == (m.read("member") != ""), "%s does not follow the group %v", m, members))
		}
		ready := history.Decode[etcd.Registration](state[etcd.HostsSpace+m.name+"/record"]).Ready
		err = errors.Join(err, expect(isLive(state, m), "%s is offline", m), expect(ready, "%s is not ready", m))
	}
	return err
}

func isLive(state history.State, m *machine) bool {
	return state[etcd.HostsSpace+m.name+"/presence"].Stored != nil
}

// drift removes a file that needs no store, and waits for its repair.
func (f *fleet) drift(machines ...*machine) {
	for _, m := range machines {
		f.must(os.Remove(m.path("static")))
	}
	for _, m := range machines {
		f.await("drift is repaired without the store", func() error { return expect(m.read("static") != "", "not on %s", m) })
	}
}
