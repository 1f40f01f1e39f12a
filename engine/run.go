package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tend/tend/engine/internal/sched"
)

// Run is one check of one resource. It is the resource's only way to change
// anything, and is used from the goroutine that it was handed to.
type Run struct {
	program     *Program
	node        *node
	vertex      *Vertex // as it was when the run began
	key, record string
	claims      claimSet
	edits       int
	job         sched.Job
	causes      sched.Cause // the job's, or for a coordinator the cluster's
	ledger      *ledger     // the program's, or for a coordinator the cluster's
	peers       ledgers     // those of the engine's other programs
	sharing     *sharing    // nil unless the resource has cluster scope
	lane        sched.Lane
	started     time.Time

	dry       bool
	hold      *Hold // one reason to be dry
	reverting bool
	heldBy    string // who holds all that a revert would give up
	gated     bool
	// shared says that other resources own what this one does.
	shared   bool
	advisory bool   // a gate that fails only warns
	awaits   string // the ancestor that would change first, in a dry program
	failure  error  // known before the run began
	note     note
	dir      string // if it is not the vertex's
	untried  bool   // a preview may not even check it
	effect   Effect
	changingOver

	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout *deadline

	// working is since when it has had its worker, or zero. The engine's lock guards it.
	working time.Time

	permitted bool // guarded by the engine's lock
	deferred  bool // leave was refused, whatever the resource makes of that error
	asked     bool // it found something to change
	mustSync  bool
	touched   bool // a change was attempted
	changed   bool // and may have had an effect; in a dry run, one is needed
	ready     bool // the hooks after a change have succeeded
	stopped   bool // nothing is left to be ready
	onTrial   bool // what an undo needs is being kept
	repeated  bool // a sharer has planned the same
	newData   bool
	changes   []Diff
	paths     []string
	removed   []string
	replaced  []string
	notes     []string
	warnings  []string
	outputs   any
	predicted any
	err       error

	overwritten     []Overwritten
	overwrittenSize int64

	contents      *Contents // nil until it is asked for
	subscriptions []func()
	// These two are guarded by the engine's lock.
	overtaken bool
	onRefresh func()
}

// Started reports whether the resource is new to this process or was edited,
// and has not converged since.
func (r *Run) Started() bool { return r.causes&(sched.Start|sched.Edit) != 0 }

// AfterCrash reports whether the run should clear away what a killed one may have left.
func (r *Run) AfterCrash() bool { return r.program.options.Crashed && r.Started() && !r.dry }

// Refreshed reports whether a refresh is owed. It is paid once the run succeeds.
func (r *Run) Refreshed() bool { return r.causes&sched.Refresh != 0 }

// WatchFired reports whether the watch has seen an event since the resource last
// converged.
func (r *Run) WatchFired() bool { return r.causes&sched.Drift != 0 }

func (r *Run) isRepair() bool { return !r.Started() && !r.reverting }

// Dir returns the directory of the module that holds the resource.
func (r *Run) Dir() string { return cmp.Or(r.dir, r.vertex.Dir) }

// CommandDir is [Run.Dir], or the root if the module has left with the resource.
func (r *Run) CommandDir() string {
	if (r.reverting || r.node.formerGate != nil) && isGone(r.Dir()) {
		return "/"
	}
	return r.Dir()
}

func isGone(dir string) bool {
	_, err := os.Stat(dir)
	return errors.Is(err, fs.ErrNotExist)
}

// Program returns a name for the program's state that no other program has.
func (r *Run) Program() string { return r.program.options.Name }

// manages returns what the events of the run are about.
func (r *Run) manages() []Thing { return r.claims.subjects() }

// Address returns the resource's.
func (r *Run) Address() string { return r.vertex.Address }

// Reverting reports whether the resource has left the program, and is being reverted.
func (r *Run) Reverting() bool { return r.reverting }

// Superseded reports whether the address of a revert with cluster scope now manages
// another thing.
func (r *Run) Superseded() bool { return r.sharing != nil && r.sharing.address != r.vertex.Address }

// Scope returns [HostScope] or [ClusterScope].
func (r *Run) Scope() string { return cmp.Or(r.vertex.Lifecycle.Scope, HostScope) }

// Sensitive reports whether an argument's value is a secret.
func (r *Run) Sensitive(argument string) bool { return slices.Contains(r.vertex.Sensitive, argument) }

// HasSecrets reports whether the resource is given a secret, or makes one.
func (r *Run) HasSecrets() bool { return r.vertex.Kind.Secret || len(r.vertex.Sensitive) > 0 }

// WantsOutputs reports whether anything reads the outputs. If not, the resource
// need not work them out.
func (r *Run) WantsOutputs() bool { return r.vertex.WantOutputs }

// Output sets the outputs as they are now, to a value of the kind's outputs type.
func (r *Run) Output(outputs any) { r.outputs = outputs }

// Note adds a remark to the event of this run's change.
func (r *Run) Note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// Warn reports something that is amiss but no failure.
func (r *Run) Warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// Report tells at once how far a long change has come. Any goroutine may call it
// until CheckApply returns.
func (r *Run) Report(step Step) {
	p := r.program
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	p.emit(Event{Type: Progressed, Address: r.vertex.Address, Step: step})
}

// execute does the job, without the engine's lock.
func (r *Run) execute() {
	defer r.cancel(nil)
	r.err = protect(func() error {
		switch {
		case r.job.Undo:
			return r.exclusively(r.undo)
		case r.job.Aid:
			return r.sustain()
		case r.failure != nil:
			return r.failure
		case r.vertex.Unknown, r.vertex.isData() && r.awaits != "":
			return errAwaiting
		case r.untried:
			return errUntried
		case r.vertex.isGate():
			return r.verify()
		case r.sharing != nil:
			return r.share()
		}
		return r.exclusively(r.work)
	})
}

func (r *Run) work() error {
	if r.reverting {
		return r.revert()
	}
	if r.reinstall {
		if err := r.uninstall(); err != nil {
			return err
		}
	}
	return r.converge()
}

func (r *Run) converge() error {
	r.ensureWatch()
	wasUnready := r.note.Unready
	err := r.within(r.vertex.Lifecycle.Timeout, func(ctx context.Context) error {
		return r.vertex.Resource.CheckApply(ctx, r)
	})
	if errors.Is(err, ErrNotConverging) && !r.program.engine.isAgent() {
		r.Warn("%v", err)
		err = nil
	}
	switch {
	case err == nil && r.vertex.isData() && (r.job.Heard || r.program.options.Pacer != nil):
		return r.noticeNewData()
	case err != nil && r.permitted && !r.changed && !wasUnready:
		return errors.Join(err, r.becomeReady()) // nothing changed, so what was drained can serve again
	case err != nil || r.dry:
		return err
	}
	return r.becomeReady()
}

// protect makes a panic the failure of one resource.
func protect(work func() error) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic, which is a bug in tend: %v", problem)
		}
	}()
	return work()
}
