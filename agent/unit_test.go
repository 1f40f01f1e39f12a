package agent

import (
	"testing"
	"time"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/etcdtest"
)

// watchedJournal calls before ahead of each commit.
type watchedJournal struct {
	journal.Journal
	before func()
}

func (j watchedJournal) Commit(writes []journal.Write) error {
	j.before()
	return j.Journal.Commit(writes)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheEndOfATurnIsDurableBeforeItIsReported(t *testing.T) {
	host := etcdtest.Embedded(t).Host("web", time.Minute, nil)
	stored := func() deploy.Report {
		reports, err := host.List(t.Context(), etcd.ReportsSpace)
		must(t, err)
		return deploy.ReportOf(reports, "web", "app")
	}
	disk, err := journal.Open(t.TempDir())
	must(t, err)
	defer func() { must(t, disk.Close()) }()
	e := engine.New(engine.Options{})
	defer e.Close()
	program, err := e.Open(engine.ProgramOptions{Name: "app", Journal: watchedJournal{disk, func() {
		if stored() != (deploy.Report{}) {
			t.Error("the store has the report before the journal has the end of the turn")
		}
	}}})
	must(t, err)
	must(t, program.Close(t.Context())) // so that no timer commits for it

	c := newCrew(Options{member: &member{Host: host}}, cluster.HostPart, nil)
	u := newUnit(c, "app")
	defer u.waiter.Close()
	u.runner = &runner{session: &session{program: program}}
	well := deploy.Health{State: deploy.HostUpdated}
	ended := deploy.Follower{}.Take(deploy.Order{Release: deploy.Release{ID: "r"}, Tag: "1"}).Observe(well)
	u.remember(ended, &taken{ID: "r"}, true)
	etcdtest.Eventually(t, "the report", func() bool { return u.tell(t.Context(), ended.Report(well)) == nil })

	restarted := newUnit(c, "app")
	defer restarted.waiter.Close()
	must(t, restarted.recall(disk))
	follower, _ := restarted.standing.current()
	if stored().State != deploy.HostUpdated || follower.Report(well) != stored() {
		t.Errorf("the store has %+v, and a restart finds %+v", stored(), follower)
	}
}
