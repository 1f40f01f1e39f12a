package deploy

import (
	"slices"
	"testing"

	"github.com/tend/tend/deploy/stage"
)

func TestTheFlagsOfAnUpdateHoldOnlyOnTheWayForward(t *testing.T) {
	flags := Changeover{SkipUninstall: true, Reinstall: []string{"file.a"}}
	had := &Installed{ID: "two", Revision: 2, Final: true, Held: []string{"file.b"}}
	revision := Revision{HeldNew: []string{"file.b"}, HeldModified: []string{"file.c"}}

	forward := had.Next(Order{Release: Release{ID: "three", Revision: 3, Changeover: flags}}, revision, true)
	if c := forward.Changeover; c.Back || !c.KeepRemoved || len(c.Reinstall) != 1 || len(forward.Held) != 2 {
		t.Errorf("forward gave %+v", forward)
	}
	back := had.Next(Order{Release: Release{ID: "one", Revision: 1, Changeover: flags}}, revision, true)
	if c := back.Changeover; !c.Back || c.KeepRemoved || c.Reinstall != nil || !slices.Equal(back.Held, had.Held) {
		t.Errorf("back gave %+v", back)
	}

	settled, changed := forward.Settle(Order{Final: true}, HostUpdated)
	if !changed || !settled.Final || settled.Changeover.KeepRemoved || settled.Changeover.Reinstall != nil {
		t.Errorf("success left %+v", settled)
	}
	if _, changed := settled.Settle(Order{Final: true}, HostUpdated); changed {
		t.Error("a release that has settled is stored again")
	}
}

func TestAnUndoSparesWhatWasEstablished(t *testing.T) {
	undo, had := Order{Release: Release{ID: "one"}.undoing()}, &Installed{ID: "one", Revision: 1}
	for established, want := range map[bool]HostState{true: HostLeft, false: HostUpdated} {
		next := had.Next(undo, Revision{}, established)
		if report := next.Report(Report{State: HostUpdated}, undo, established); next.Changeover.KeepRemoved != established || report.State != want {
			t.Errorf("established: %v gave %+v and %+v", established, next, report)
		}
	}
}

func TestARefusedReleaseIsTriedAgainInANewTurn(t *testing.T) {
	f := Follower{Release: Release{ID: "one"}, Tag: "1"}
	refused := Order{Release: Release{ID: "two"}, Tag: "2"}
	for want, order := range map[Step]Order{
		Stay:        refused,
		TakeRelease: {Release: refused.Release, Tag: "3"},
		TakeTurn:    {Release: f.Release, Tag: "3"},
		Reschedule:  {Release: f.Release, Tag: "1", Schedules: []stage.Schedule{{Name: "nightly"}}},
	} {
		if got := f.Step(order, refused, &Installed{ID: "one"}); got != want {
			t.Errorf("%+v gave step %d, want %d", order, got, want)
		}
	}
}
