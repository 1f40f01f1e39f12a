package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tend/tend/campaign/fleet/history"
	"github.com/tend/tend/deploy"
)

// onePace returns an update that takes one host at a time, and stops at a failure.
func (f *fleet) onePace(kind string) update {
	u := f.newUpdate(app, kind)
	u.flags = append(u.flags, "--canary", "1", "--batch", "1", "--max-failures", "0")
	return u
}

// hold rolls a bad release out under a hold on all hosts, and restarts an agent before
// the hold ends. The release must wait, and then stop at the first host that it breaks.
func (f *fleet) hold() {
	before := f.recorder.State().Deployment(app).Current.ID
	f.tend("hold", "file.release", "--name", "deployment/"+app)
	u := f.onePace(bad)
	f.begin(u)
	f.await("the update waits", func() error {
		latest := f.recorder.State().Deployment(app).Update
		return expect(latest.IsStalled() || latest.State.Ended(), "it is %s: %v", latest.State, latest.Hosts)
	})
	f.agents[len(f.agents)-1].kill()() // what the hold kept back has to outlast that
	if reached := f.entered(u.release); reached != nil {
		f.t.Errorf("%v changed under a hold", reached)
	}
	f.tend("unhold", "--all")
	f.await("the update ends", f.underWay)
	d := f.recorder.State().Deployment(app)
	if d.Current.ID != before || d.Update.State == deploy.Successful {
		f.t.Errorf("the bad release is %s", d.Update.State)
	}
	if broken := slices.DeleteFunc(f.entered(u.release), func(host string) bool { return host == f.agents[0].name }); len(broken) > 1 {
		f.t.Errorf("the end of a hold let a bad release break %v", broken)
	}
	f.converge()
}

// entered returns the hosts that have begun to change to a release.
func (f *fleet) entered(release string) (hosts []string) {
	for _, action := range f.history().Actions {
		if action.Verb == history.Enter && action.Release == release && !slices.Contains(hosts, action.Host) {
			hosts = append(hosts, action.Host)
		}
	}
	return hosts
}

// checkAcceptance expects the commands to tell what the hosts run before a restore is accepted.
func (f *fleet) checkAcceptance(revision int) {
	f.await("the fleet says that it doubts the store", func() error {
		hosts, err := f.try("hosts")
		doubting := strings.Count(hosts, "doubts the store")
		running := strings.Count(hosts, fmt.Sprint(app, " ", revision, ","))
		return expect(doubting == len(f.agents) && running == len(f.agents), "%v:\n%s", err, hosts)
	})
	if preview := f.tend("store", "accept", "--noop"); !strings.Contains(preview, fmt.Sprint("from revision ", revision)) {
		f.t.Errorf("the hosts are to leave revision %d, and accept says:\n%s", revision, preview)
	}
}
