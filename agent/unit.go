package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/deploy"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/etcd"
	"github.com/tend/tend/etcd/outputs"
)

// refusalPause is how long a revision that could not be loaded waits for the next try.
const refusalPause = 15 * time.Second

// unit is one part of one deployment in this process. One goroutine follows its orders
// and talks to the store, and another is its [runner].
type unit struct {
	crew   *crew
	name   string
	files  deployedFiles
	waiter *etcd.Waiter
	// tried is closed once it has loaded what it could at its start.
	tried    chan struct{}
	standing standing
	// program is set while the session is open, and report once it has one.
	program atomic.Pointer[engine.Program]
	report  atomic.Pointer[deploy.Report]
	outputs atomic.Pointer[map[string]outputs.Value]

	// The rest belongs to the goroutine that follows the orders.
	runner *runner
	stop   func() error
	// taken is the release that the host has, and loaded says that the engine has it too.
	taken  *taken
	loaded bool
	// untidy says that its files could not be put back.
	untidy bool
	// established is what the journal has under [establishedKey].
	established bool
	// refused is the ID of a release that could not be loaded, refusedIn the turn in which,
	// and retry when to try again.
	refused, refusedIn string
	// epoch is the store's, as of the last order.
	epoch string
	retry time.Time
	// unpublished is the last reason why the outputs could not be published.
	unpublished string
}

func newUnit(c *crew, name string) *unit {
	return &unit{crew: c, name: name, files: deployedFiles(filepath.Join(c.root(), name)), waiter: etcd.NewWaiter(), tried: make(chan struct{})}
}

// run ends with the context, or once the host is rid of the deployment.
func (u *unit) run(ctx context.Context) {
	defer u.waiter.Close()
	tried := sync.OnceFunc(func() { close(u.tried) })
	done := false
	for more := true; more; {
		var err error
		done, err = u.follow(ctx)
		if done {
			break
		}
		tried()
		more = u.waiter.Wait(ctx, u.retry, err)
	}
	tried()
	if err := u.close(ctx, done); err != nil && !etcd.IsUnavailable(err) && ctx.Err() == nil {
		u.emit(event.Event{Time: time.Now(), Type: event.Warning, Message: err.Error()})
	}
}

// follow takes one look at the store, and reports whether the unit is done.
func (u *unit) follow(ctx context.Context) (done bool, err error) {
	if !time.Now().Before(u.retry) {
		u.refused, u.retry = "", time.Time{}
	}
	var unopened error
	if u.runner == nil {
		unopened = u.open(ctx)
	}
	order, action, brief, err := u.decide(ctx)
	switch {
	case unopened != nil:
		u.refuse(order, unopened)
		if err != nil || action != deploy.Run {
			return err == nil && action == deploy.Withdraw, unopened
		}
		return false, errors.Join(unopened, u.tellRefusal(ctx, order))
	case err != nil:
		u.resume(ctx)
		u.observe()
		return false, err
	case action == deploy.Withdraw:
		// A coordinator that is not the driver may still have a revert to finish.
		return u.crew.part == cluster.HostPart || !u.loaded || u.standing.lastSummary() != nil, nil
	case action == deploy.AwaitWave:
		return false, u.tell(ctx, deploy.Follower{}.Report(deploy.Health{Waits: true}))
	}
	err = u.obey(ctx, brief, order)
	u.resume(ctx)
	if err != nil {
		return false, err
	}
	return u.settle(ctx, order)
}

func (u *unit) decide(ctx context.Context) (order deploy.Order, action deploy.Action, brief deploy.Brief, err error) {
	inbox, err := u.crew.read(ctx, u.waiter)
	if err != nil {
		return order, action, brief, err
	}
	follower, _ := u.standing.current()
	order, action, brief, err = inbox.Decide(u.name, follower)
	u.epoch = brief.Epoch
	return order, action, brief, err
}

// obey returns only what is worth waiting out.
func (u *unit) obey(ctx context.Context, brief deploy.Brief, order deploy.Order) error {
	switch follower, _ := u.standing.current(); {
	case follower.Release.ID == order.ID && follower.Tag != order.Tag:
		return u.takeTurn(ctx, brief, order)
	case order.ID == u.refused && order.Tag == u.refusedIn:
	case follower.Release.ID != order.ID:
		return u.take(ctx, brief, order)
	case u.loaded && !reflect.DeepEqual(order.Schedules, u.taken.Schedules):
		u.reschedule(ctx, order)
	}
	return nil
}

// observe ends the turn if the program is well.
func (u *unit) observe() (deploy.Follower, deploy.Health) {
	before, health := u.standing.current()
	if !u.loaded || !before.Changing && before.Deferred == nil {
		return before, health
	}
	summary := u.standing.lastSummary()
	held, reverts := u.runner.program.Withheld()
	follower, health := u.standing.observe(summary, held, reverts)
	if !reflect.DeepEqual(follower, before) {
		u.remember(follower, u.taken, false)
	}
	return follower, health
}

// settle draws the consequences of how the program stands, and reports that.
func (u *unit) settle(ctx context.Context, order deploy.Order) (done bool, err error) {
	follower, _ := u.standing.current()
	if !follower.Has(order) || !u.loaded {
		return false, u.tellRefusal(ctx, order)
	}
	if u.refused != order.ID {
		u.refused, u.retry = "", time.Time{}
		u.setRefusal("")
	}
	follower, health := u.observe()
	report := follower.Report(health)
	u.finalize(order, report.State)
	if follower.IsDone(order) {
		return true, nil
	}
	if err := u.publish(ctx, order, report.State); err != nil {
		return false, err
	}
	report.Final = u.taken.Final && order.AwaitsHosts()
	if report.State == deploy.HostUpdated && u.spares(order) {
		report.State, report.Detail = deploy.HostLeft, "it had the resources before this update, so it keeps them as they now are"
	}
	return false, u.tell(ctx, report)
}

func (u *unit) tellRefusal(ctx context.Context, order deploy.Order) error {
	follower, health := u.standing.current()
	return u.tell(ctx, follower.Answer(order, deploy.Health{State: deploy.HostFailed, Detail: health.Detail}))
}

func (u *unit) tell(ctx context.Context, report deploy.Report) error {
	report.Detail = phrase(report.Detail, u.files)
	if u.crew.part == cluster.ClusterPart {
		u.report.Store(&report)
		u.crew.moved.Notify()
		return nil
	}
	if u.runner != nil {
		// A restart must not resume a turn that the coordinator has seen end.
		_ = u.runner.program.Sync() // the engine warns of that, and a failure must still be told
	}
	return deploy.Tell(ctx, u.crew.member.Host, u.waiter, u.name, report)
}

// refuse keeps what runs, and says once why.
func (u *unit) refuse(order deploy.Order, err error) {
	u.refused, u.refusedIn, u.retry = order.ID, order.Tag, time.Now().Add(refusalPause)
	if u.setRefusal(u.files.shorten(err.Error())) {
		u.crew.Emit(event.Event{Time: time.Now(), Type: event.LoadFailed, Deployment: u.label(), Diagnostics: diagnostics(err)})
	}
	if !u.loaded {
		u.setServing(false)
	}
	u.crew.waiter.Wake()
}

// setRefusal reports whether the reason is news.
func (u *unit) setRefusal(reason string) bool {
	isNews := u.standing.refuse(reason)
	if isNews && u.runner != nil {
		u.crew.waiter.Wake()
		u.runner.observer.Refuse(reason)
		u.runner.cluster.Changed()
	}
	return isNews
}

func (u *unit) label() string {
	if u.crew.part == cluster.ClusterPart {
		return u.name + "/cluster"
	}
	return u.name
}

func (u *unit) emit(e event.Event) {
	e.Deployment = u.label()
	u.crew.Emit(e)
	if e.Type == event.Converged && e.Summary.Failed+e.Summary.Blocked == 0 {
		follower, _ := u.standing.current()
		u.setServing(!follower.Release.Uninstall)
	}
	if u.standing.note(e) {
		u.wake()
	}
}

func (u *unit) noteRecovery() {
	if u.standing.recovered() {
		u.wake()
	}
}

func (u *unit) wake() {
	u.waiter.Wake()
	u.crew.waiter.Wake()
}

func (u *unit) setServing(serving bool) {
	if u.crew.part == cluster.HostPart {
		u.crew.member.SetServing(u.name, serving)
	}
}

// close ends the session. If the unit is done, only its journal stays.
func (u *unit) close(ctx context.Context, done bool) (err error) {
	var id string
	if u.runner != nil {
		id = u.runner.cluster.ID
		if done {
			u.forget()
		}
		u.program.Store(nil)
		err = u.stop()
	}
	if !done {
		return err
	}
	u.setServing(false)
	if host := u.crew.member.Host; u.crew.part == cluster.HostPart {
		err = errors.Join(err, cmp.Or(deploy.Tell(ctx, host, u.waiter, u.name, deploy.Report{}), host.Retract(ctx, id), outputs.Publish(ctx, host, u.waiter, u.name, 0, nil)))
	}
	return errors.Join(err, os.RemoveAll(string(u.files)))
}
