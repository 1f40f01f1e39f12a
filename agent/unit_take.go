package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/deploy/stage"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/etcd"
)

// The journal holds these, so they are durable in step with the work that they cause.
const takenKey, revisionKey, followerKey = "deployment", "deployment-revision", "deployment-follower"

// establishedKey says that the journal's records stem from a release that succeeded. It
// outlasts a spell out of the selection, and the store that had the release.
const establishedKey = "deployment-established"

// taken is a release as this host runs it. With the chunks in its cache, it is all that
// a start without the store needs.
type taken struct {
	ID         string            `json:"id"`
	Revision   int               `json:"revision"`
	Final      bool              `json:"final,omitempty"`
	Changeover engine.Changeover `json:"changeover"`
	Held       []string          `json:"held,omitempty"`
	Schedules  []stage.Schedule  `json:"schedules,omitempty"`

	stored deploy.Revision
}

// recall reads what the journal has from earlier sessions.
func (u *unit) recall(from journal.Journal) error {
	established, noMark := from.Get(journal.Outputs, establishedKey)
	encoded, noFollower := from.Get(journal.Outputs, followerKey)
	t, noTaken := recallTaken(from)
	if err := errors.Join(noMark, noFollower, noTaken); err != nil {
		return err
	}
	var follower deploy.Follower
	if encoded != nil {
		if err := json.Unmarshal(encoded, &follower); err != nil {
			return fmt.Errorf("reading the cached revision: %w", err)
		}
	} else if t != nil { // a journal from before there were turns, whose update may be unfinished
		follower = deploy.Follower{Release: deploy.Release{ID: t.ID, Revision: t.Revision, Uninstall: t.Changeover.Uninstall}, Changing: true}
	}
	if t != nil {
		t.Changeover.Release = t.ID
	}
	u.established, u.taken = established != nil, t
	u.setFollower(follower.Resume())
	return nil
}

func recallTaken(from journal.Journal) (*taken, error) {
	t := &taken{}
	encoded, err := from.Get(journal.Outputs, takenKey)
	if err != nil || encoded == nil {
		return nil, err
	}
	revision, err := from.Get(journal.Outputs, revisionKey)
	if err = errors.Join(err, json.Unmarshal(encoded, t), json.Unmarshal(revision, &t.stored)); err != nil {
		return nil, fmt.Errorf("reading the cached revision: %w", err)
	}
	return t, nil
}

// succession works out how a host gets to a revision from what it has, which may be nil.
func succession(had *taken, order deploy.Order, revision deploy.Revision) *taken {
	t := &taken{ID: order.ID, Revision: order.Revision, Held: revision.HeldNew, Schedules: order.Schedules, stored: revision}
	c := &t.Changeover
	c.Release, c.Restores, c.Uninstall, c.Leave = order.ID, order.RestoresID, order.Uninstall, order.Leaves()
	if had == nil {
		c.KeepRemoved = order.SkipUninstall // its journal may stem from an earlier spell in the selection
		return t
	}
	c.Back = order.RestoresID != "" || order.Revision < had.Revision
	t.Held = slices.Concat(revision.HeldNew, revision.HeldModified)
	if order.Revision > had.Revision { // the flags of an update do not hold for the way back to it
		missed := had.Revision < order.KeptAt || had.Revision == order.KeptAt && !had.Final
		c.KeepRemoved = order.SkipUninstall || missed && !order.Uninstall
		c.InstallFirst, c.IgnoreFailure, c.Reinstall = order.InstallFirst, order.IgnoreFailure, order.Reinstall
	} else { // a hold would keep what the update that is taken back has made of a resource
		t.Held = slices.DeleteFunc(t.Held, func(address string) bool { return !slices.Contains(had.Held, address) })
	}
	return t
}

// take changes over to a release. It returns only what is worth waiting out, and
// refuses the release for any other error.
func (u *unit) take(ctx context.Context, brief deploy.Brief, order deploy.Order) (err error) {
	var revision deploy.Revision
	if !order.Uninstall {
		revision, err = u.fetch(ctx, order)
	} else if u.taken != nil {
		revision = u.taken.stored // its files serve the reverts
	}
	if err == nil {
		// Nothing that could take long lies between accepting and loading.
		if err := u.accept(ctx, brief, order); err != nil {
			return err
		}
		err = u.changeOver(ctx, order, revision)
	}
	if err != nil && !etcd.IsUnavailable(err) && ctx.Err() == nil {
		u.refuse(order, err)
		return nil
	}
	return err
}

func (u *unit) changeOver(ctx context.Context, order deploy.Order, revision deploy.Revision) error {
	next := succession(u.taken, order, revision)
	if order.Uninstall {
		next.Held = nil
	} else {
		next.Changeover.Former = u.files.keepFormer(u.taken)
	}
	if order.Uninstall && u.crew.part == cluster.HostPart {
		u.crew.member.StopServing(ctx, u.name)
	}
	next.Changeover.KeepRemoved = next.Changeover.KeepRemoved || u.spares(order)
	follower, _ := u.standing.current()
	return u.load(ctx, next, func() { u.remember(follower.Take(order), next, true) })
}

// takeTurn lets the changes go that wait for one.
func (u *unit) takeTurn(ctx context.Context, brief deploy.Brief, order deploy.Order) error {
	if err := u.accept(ctx, brief, order); err != nil {
		return err
	}
	follower, _ := u.standing.current()
	u.refused, u.retry = "", time.Time{}
	u.remember(follower.Take(order), u.taken, false)
	return nil
}

// accept comes before any change. The coordinator takes a host without this answer for untouched.
func (u *unit) accept(ctx context.Context, brief deploy.Brief, order deploy.Order) error {
	follower, _ := u.standing.current()
	report := follower.Answer(order, deploy.Health{State: deploy.HostUpdating})
	if u.crew.part == cluster.ClusterPart {
		return u.tell(ctx, report)
	}
	return deploy.Accept(ctx, u.crew.member.Host, u.waiter, brief, order, report)
}

// spares reports whether the order would uninstall what the host had before the update
// that it undoes. The store takes that for the host's first, and has nothing to go back to.
func (u *unit) spares(order deploy.Order) bool { return order.Undoes() && u.established }

func (u *unit) establish(established bool) {
	var value []byte
	if u.established = established; established {
		value = []byte("true")
	}
	u.runner.program.StoreAll(map[string][]byte{establishedKey: value})
}

// reschedule loads the release again, with the schedules that commands have added.
func (u *unit) reschedule(ctx context.Context, order deploy.Order) {
	next := *u.taken
	next.Schedules = order.Schedules
	follower, _ := u.standing.current()
	err := u.load(ctx, &next, func() { u.remember(follower, &next, false) })
	if err != nil && ctx.Err() == nil {
		u.refuse(order, err)
	}
}

func (u *unit) fetch(ctx context.Context, order deploy.Order) (deploy.Revision, error) {
	store := u.crew.member.Store
	revision, err := deploy.GetAbridged(ctx, store, u.name, order.Revision)
	if err == nil && revision.ID != order.ID {
		err = fmt.Errorf("the store's revision %d is not the one that its update stored", order.Revision)
	}
	if err == nil {
		err = u.files.fetch(ctx, store, revision, u.present())
	}
	if doubt := store.Doubt(); doubt != nil {
		return revision, doubt
	}
	return revision, err
}

// resume loads the cached release, if the engine has none.
func (u *unit) resume(ctx context.Context) {
	if u.loaded || u.taken == nil || u.taken.ID == u.refused {
		return
	}
	err := u.files.fetch(ctx, u.crew.member.Store, u.taken.stored, nil) // it asks only for what is damaged
	if err == nil {
		err = u.load(ctx, u.taken, func() {})
	}
	if err != nil && ctx.Err() == nil && u.refused == "" {
		follower, _ := u.standing.current()
		u.refuse(deploy.Order{Release: follower.Release, Tag: follower.Tag}, err)
	}
}

// finalize notes what will not have to be done again.
func (u *unit) finalize(order deploy.Order, state deploy.HostState) {
	t := *u.taken
	if state == deploy.HostUpdated {
		t.Changeover.Reinstall = nil
	}
	if order.Final && !t.Final {
		u.runner.program.ForgetRemoved()
		u.establish(!order.Uninstall)
		t.Final, t.Changeover.KeepRemoved = true, false
		_ = u.files.chunks().Prune(t.stored.Staged.Manifest) // what is left goes the next time
	}
	if t.Final != u.taken.Final || len(t.Changeover.Reinstall) != len(u.taken.Changeover.Reinstall) {
		follower, _ := u.standing.current()
		u.remember(follower, &t, false)
	}
}

func (u *unit) remember(follower deploy.Follower, t *taken, withRevision bool) {
	values := map[string][]byte{}
	values[takenKey], _ = json.Marshal(t) // all three always encode
	values[followerKey], _ = json.Marshal(follower)
	if withRevision {
		values[revisionKey], _ = json.Marshal(t.stored)
	}
	u.taken = t
	u.runner.program.StoreAll(values)
	u.setFollower(follower)
}

func (u *unit) forget() {
	follower := deploy.Follower{LeftIn: u.epoch}
	encoded, _ := json.Marshal(follower) // a string
	u.runner.program.StoreAll(map[string][]byte{takenKey: nil, revisionKey: nil, followerKey: encoded})
	u.setFollower(follower)
}

func (u *unit) setFollower(follower deploy.Follower) {
	u.standing.setFollower(follower)
	if u.crew.part == cluster.HostPart {
		u.crew.member.SetRunning(u.name, etcd.Running{Revision: follower.Release.Revision, ID: follower.Release.ID})
	}
}
