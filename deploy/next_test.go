package deploy

import (
	"encoding/json"
	"slices"
	"testing"
)

func updating(pace Rollout, hosts ...string) (Deployment, observation) {
	d := Deployment{Update: Update{Release: Release{Revision: 1, ID: "id"}, State: Staged, Rollout: pace}}
	o := observation{hosts: map[string]hostView{}}
	for _, name := range hosts {
		o.hosts[name] = hostView{live: true, selected: true}
	}
	return d.next(o), o
}

// answer has a host report on the turn that the record gives it.
func answer(d Deployment, o observation, name string, report Report) {
	report.Tag, report.Release = Assignment{Turn: d.Update.Hosts[name].Turn}.tag(), d.Update.ID
	host := o.hosts[name]
	host.report = report
	o.hosts[name] = host
}

func wantWave(t *testing.T, d Deployment, want ...string) {
	t.Helper()
	if got := d.Update.in(HostUpdating); !slices.Equal(got, want) {
		t.Fatalf("the wave is %v, want %v: %+v", got, want, d.Update)
	}
}

func TestTheDefaultPaceIsACanaryAndThenQuarters(t *testing.T) {
	d, o := updating(DefaultRollout(), "a", "b", "c", "d", "e", "f", "g", "h")
	wantWave(t, d, "a")
	answer(d, o, "a", Report{State: HostUpdated})
	wantWave(t, d.next(o), "b", "c")
}

func TestOnlyARecordWithNoPaceGetsTheDefault(t *testing.T) {
	for stored, want := range map[string]Rollout{
		`{}`:                          DefaultRollout(),
		`{"soak":5}`:                  {Canary: 1, Batch: Batch{25, true}, Soak: 5},
		`{"canary":2}`:                {Canary: 2},
		`{"batch":"50%"}`:             {Batch: Batch{50, true}},
		`{"canary":0,"batch":"100%"}`: {Batch: Batch{100, true}},
	} {
		var got Rollout
		if err := json.Unmarshal([]byte(stored), &got); err != nil || got != want {
			t.Errorf("%s gives %+v, want %+v: %v", stored, got, want, err)
		}
	}
}

func TestAHeldCanaryIsFollowedByAnother(t *testing.T) {
	d, o := updating(Rollout{Canary: 1}, "a", "b", "c", "d")
	answer(d, o, "a", Report{State: HostHeld, Deferred: true})
	wantWave(t, d.next(o), "b")
}

func TestAnOfflineCanaryIsFollowedByAnother(t *testing.T) {
	d, o := updating(Rollout{Canary: 1}, "a", "b", "c")
	o.hosts["a"] = hostView{selected: true}
	wantWave(t, d.next(o), "b")
}

func TestACordonedHostGoesLast(t *testing.T) {
	d := Deployment{Update: Update{Release: Release{Revision: 1, ID: "id"}, State: Staged, Rollout: DefaultRollout()}}
	o := observation{hosts: map[string]hostView{"a": {live: true, selected: true, cordoned: true}, "b": {live: true, selected: true}}}
	wantWave(t, d.next(o), "b")
}

func TestAnUpdateThatNoHostCanRunWaitsAndThenFails(t *testing.T) {
	d, o := updating(Rollout{}, "a")
	answer(d, o, "a", Report{State: HostHeld, Deferred: true})
	d = d.next(o).next(o)
	if !d.Update.IsStalled() {
		t.Fatalf("got %+v", d.Update)
	}
	o.elapsed = DefaultTimeout
	d = d.next(o)
	if d.Current != nil || d.Update.Phase != RollbackPhase {
		t.Errorf("got %+v", d)
	}
}

func TestARevisionThatFailsEverywhereIsNotCommitted(t *testing.T) {
	d, o := updating(Rollout{MaxFailures: 2}, "a", "b")
	answer(d, o, "a", Report{State: HostFailed})
	answer(d, o, "b", Report{State: HostFailed})
	d = d.next(o)
	if d.Current != nil || d.Update.Phase != RollbackPhase {
		t.Errorf("got %+v", d)
	}
}

func TestAWayBackThatBreaksAWellHostGoesNoFurther(t *testing.T) {
	d, o := updating(Rollout{Batch: Batch{Size: 1}}, "a", "b", "c")
	for _, step := range []struct {
		host  string
		state HostState
	}{{"a", HostUpdated}, {"b", HostUpdated}, {"c", HostFailed}, {"c", HostUpdated}, {"a", HostFailed}} {
		wantWave(t, d, step.host)
		answer(d, o, step.host, Report{State: step.state, Detail: map[HostState]string{HostFailed: "broken"}[step.state]})
		d = d.next(o)
	}
	if d.Update.State != Failed || d.Strays["b"].ID != "id" {
		t.Errorf("got %+v", d)
	}
}

func TestAHostThatLeavesIsNotWaitedFor(t *testing.T) {
	d, o := updating(Rollout{}, "a", "b")
	o.hosts["a"] = hostView{live: true}
	answer(d, o, "b", Report{State: HostUpdated})
	if u := d.next(o).Update; u.State != Finalizing || u.Hosts["a"].State != HostLeft {
		t.Errorf("got %+v", u)
	}
}

// The record is as the first release wrote it, with no turns.
func TestAnUpdateOfTheFirstReleaseGoesOn(t *testing.T) {
	const stored = `{"name":"app","current":{"revision":1,"id":"ONE","selection":{"all":true}},"rollout":{"canary":1,"batch":"1"},
		"update":{"revision":2,"id":"TWO","selection":{"all":true},"rollout":{"canary":1,"batch":"1"},"from":1,"state":"updating","phase":"wave","wave":2,
		"hosts":{"a":{"state":"updated","wave":1},"b":{"state":"updating","wave":2},"c":{"state":"pending"}}}}`
	var d Deployment
	if err := json.Unmarshal([]byte(stored), &d); err != nil {
		t.Fatal(err)
	}
	o := observation{hosts: map[string]hostView{}}
	for name, release := range map[string]string{"a": "TWO", "b": "TWO", "c": "ONE"} {
		o.hosts[name] = hostView{live: true, selected: true, current: true, report: Report{Release: release, State: HostUpdated}}
	}
	for _, name := range []string{"b", "c"} {
		if assigned := d.decide(o, nil).assign; len(assigned) != 1 || assigned[name].Release.ID != "TWO" {
			t.Fatalf("the wave of %s has %v", name, assigned)
		}
		answer(d, o, name, Report{State: HostUpdated})
		d = d.next(o)
	}
	if d.Current.ID != "TWO" {
		t.Errorf("got %+v", d)
	}
}

func TestAnUpdateThatFailuresWillStopIsNotStalled(t *testing.T) {
	failed, held := Progress{State: HostFailed}, Progress{State: HostHeld, Deferred: true}
	for _, test := range []struct {
		hosts       map[string]Progress
		maxFailures int
		want        bool
	}{
		{map[string]Progress{"a": held}, 0, true},
		{map[string]Progress{"a": failed, "b": held}, 1, true},
		{map[string]Progress{"a": failed, "b": held}, 0, false},
		{map[string]Progress{"a": failed}, 1, false},
	} {
		u := Update{Phase: WavePhase, Hosts: test.hosts, Rollout: Rollout{MaxFailures: test.maxFailures}}
		if u.IsStalled() != test.want {
			t.Errorf("%+v: it is the other way", test)
		}
	}
}
