package agent

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/facts"
	"github.com/tend/tend/lang"
)

// trimDelay is how long after a load has converged its garbage is given back.
const trimDelay = 200 * time.Millisecond

// rereadPause is how often the files of a rejected program are read again. No watch
// tells when a want of descriptors or a fault of the disk has passed.
const rereadPause = 3 * time.Second

// runner is an agent: a session that follows its program's files and its host.
// One goroutine runs it, since the evaluated program serves only one.
type runner struct {
	*session
	loader *loader

	// running are the inputs of the program in the engine, and latest those of the
	// last attempt to load it. They differ while an edit is broken.
	running, latest *inputs
	// rejection is the error of that edit.
	rejection string

	edited, hostChanged *debouncer
	followsHost         bool
	background          sync.WaitGroup
	untrimmed           bool
	// errands is the work of others that needs the evaluated program.
	errands chan func(context.Context)
	// recovered is told whenever outputs have been taken with no error.
	recovered func()
}

// Run converges the program, and then repairs drift and loads edits until the
// context ends. A value on reload loads the program again whether it changed or not.
func Run(ctx context.Context, o Options, reload <-chan struct{}) (err error) {
	p := purpose{command: "run", watch: true, dryRun: o.Noop}
	o = o.join(p)
	defer func() { err = errors.Join(err, o.member.close()) }()
	l, err := newLoader(o)
	if err != nil {
		return err
	}
	r := &runner{session: newSession(o, p), loader: l, edited: newDebouncer(), hostChanged: newDebouncer(), recovered: func() {}}
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		r.background.Wait()
		err = errors.Join(err, r.close())
	}()

	evaluated, err := r.load(ctx)
	if err == nil {
		err = r.followMove(ctx, evaluated.Name(), evaluated.Vertices, p)
	}
	if err == nil {
		err = r.open(ctx, evaluated.Name(), p)
	}
	if err == nil {
		err = r.adopt(ctx, evaluated)
	}
	if errors.Is(err, errInterrupted) {
		return nil // as any agent that is stopped
	} else if err != nil {
		return err
	}
	r.member.serve(o)
	return r.loop(ctx, reload)
}

func (r *runner) loop(ctx context.Context, reload <-chan struct{}) error {
	var trim <-chan time.Time
	for {
		var reread <-chan time.Time
		if r.rejection != "" {
			reread = time.After(rereadPause)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-reread:
			r.edited.poke()
		case err := <-r.member.Refused():
			return err
		case <-reload:
			r.reload(ctx, true)
		case errand := <-r.errands:
			errand(ctx)
		case <-r.edited.due:
			if r.latest != nil && r.latest.Changed() {
				r.reload(ctx, true)
			}
		case <-r.program.OutputsReady():
			outputs := r.program.TakeOutputs()
			r.follow(ctx, r.evaluated.Update(outputs), outputs)
		case <-r.hostChanged.due:
			if host := r.gatherFacts(); !r.loader.hidesFacts && !host.RawEquals(r.loader.host()) {
				r.loader.host = func() cty.Value { return host }
				r.follow(ctx, r.evaluated.SetFacts(host), nil)
			}
		case <-r.converged:
			r.rememberSecrets()
			if r.untrimmed {
				r.untrimmed, trim = false, time.After(trimDelay)
			}
		case <-trim:
			debug.FreeOSMemory()
		}
	}
}

// follow applies what a change in the world led to. That change may also be what
// a rejected edit was waiting for.
func (r *runner) follow(ctx context.Context, delta spec.Delta, outputs []spec.Output) {
	if err := r.update(delta, outputs); err != nil {
		r.program.Reject(diagnostics(err))
	} else if delta.Problems == nil && r.rejection == "" && !r.evaluated.SetsAside() {
		r.observer.Recovered()
		r.recovered()
		r.cluster.Changed()
	}
	r.untrimmed = r.untrimmed || len(delta.Changed) > 1000
	if r.rejection != "" {
		r.reload(ctx, false)
	}
}

// load evaluates the program afresh, watching what it reads.
func (r *runner) load(ctx context.Context) (*lang.Program, error) {
	if r.latest != r.running {
		r.latest.unwatch()
	}
	r.latest = watchInputs(r.engine, r.edited.poke)
	return r.loader.load(ctx, lang.Options{Inputs: r.latest.Inputs, Previous: r.evaluated})
}

// reload swaps the program in, or says why not and keeps the last good one.
func (r *runner) reload(ctx context.Context, repeatError bool) {
	if !r.followsHost {
		r.loader.host = sync.OnceValue(r.gatherFacts)
	}
	evaluated, err := r.load(ctx)
	if err == nil && r.Name == "" && evaluated.Name() != r.evaluated.Name() {
		err = fmt.Errorf("the name in the tend block changed from %q to %q, which selects another state: restart the agent to use it",
			r.evaluated.Name(), evaluated.Name())
	}
	if err == nil {
		err = r.adopt(ctx, evaluated)
	}
	if err != nil && ctx.Err() == nil && (repeatError || err.Error() != r.rejection) {
		r.rejection = err.Error()
		r.program.Reject(diagnostics(err))
	}
}

func (r *runner) adopt(ctx context.Context, evaluated *lang.Program) error {
	if err := r.install(evaluated); err != nil {
		return err
	}
	r.running.unwatch()
	r.running, r.rejection, r.untrimmed = r.latest, "", true
	if evaluated.UsesFacts() && !r.followsHost {
		r.followsHost = true
		r.background.Go(func() {
			if err := facts.Follow(ctx, r.hostChanged.poke); err != nil && ctx.Err() == nil {
				r.warn("the facts will not follow the host: " + err.Error())
			}
		})
	}
	return nil
}

// inputs are the files behind one load, and the watches on them.
type inputs struct {
	*lang.Inputs
	stops []func()
}

func watchInputs(e *engine.Engine, changed func()) *inputs {
	in := &inputs{}
	in.Inputs = lang.NewInputs(func(describe func(resource.Watch)) { in.stops = append(in.stops, e.Watch(describe, changed)) })
	return in
}

func (in *inputs) unwatch() {
	if in == nil {
		return
	}
	for _, stop := range in.stops {
		stop()
	}
	in.stops = nil
}
