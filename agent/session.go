package agent

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/tend/tend/agent/internal/cluster"
	"github.com/tend/tend/agent/internal/holds"
	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/journal"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/internal/proc"
	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang"
)

// session is one program at work in an engine.
type session struct {
	Options
	engine    *engine.Engine
	program   *engine.Program
	evaluated *lang.Program
	state     *state // nil if the session works on a copy of the journal
	dir       programDir
	commands  *proc.Register
	outputs   *outputStore
	cluster   *cluster.Cluster
	observation
	deployed deployed
	// changeover, if set, goes with the next graph.
	changeover *engine.Changeover

	// secrets is nil until the program has one, and secretsSeen counts those that it holds.
	secrets     *secret.Memory
	secretsSeen int

	// converged holds the latest summary that nobody has taken.
	converged chan event.Summary
}

// purpose is what a session is for.
type purpose struct {
	command       string
	watch, dryRun bool
	// graphless says that part of the program stays, though the engine is not given it.
	graphless bool
	deployed  deployed
}

func newSession(o Options, p purpose) *session {
	s := &session{Options: o, converged: make(chan event.Summary, 1), deployed: p.deployed, engine: p.deployed.engine}
	if s.engine == nil {
		s.engine = newEngine(o, p)
	}
	return s
}

func newEngine(o Options, p purpose) *engine.Engine {
	stateDir, _ := filepath.Abs(o.StateDir) // open reports what is wrong with it
	var reserved []resource.Thing
	for _, dir := range []string{programsDir, modulesDir, storeDir, agentDir, holds.DirName} {
		reserved = append(reserved, resource.Path(filepath.Join(stateDir, dir)))
	}
	return engine.New(engine.Options{Kinds: o.Kinds, Parallelism: o.Parallelism, Watch: p.watch, Warn: o.warn, Reserved: reserved})
}

// open gives the session the state of the program with this name in its tend
// block. A plan takes a copy, and so needs no lock.
func (s *session) open(ctx context.Context, name string, p purpose) (err error) {
	where, err := s.locate(name)
	if err != nil {
		return err
	}
	s.dir = where
	s.recallSecrets()
	var store journal.Journal
	if p.dryRun && !p.watch {
		store, err = where.snapshot(ctx)
	} else if s.state, err = where.lock(p.command, s.Path); err == nil {
		store = s.state.journal
	}
	if err != nil {
		return err
	}
	if s.outputs, err = readOutputs(store); err != nil {
		return err
	}
	s.cluster, err = cluster.New(cluster.Options{
		Host: s.member.Host, ID: filepath.Base(string(where)), Program: string(where), Name: cmp.Or(s.deployed.stateName(), s.Name, name), Journal: store,
		Passive: p.dryRun, Mute: p.graphless, InGroup: s.member.inGroup, Warn: s.warn, Part: s.deployed.part, Driving: s.deployed.driving,
		Broken: func() bool { return s.observer != nil && s.observer.Errors() != nil },
	})
	if err != nil {
		return err
	}
	s.program, err = s.engine.Open(engine.ProgramOptions{
		Name: string(where), Journal: store, DryRun: p.dryRun, Emit: s.emit, Reveal: s.reveal(), Scrubber: secret.Process,
		Prune: s.Prune, NoVerify: s.NoVerify, RevertDelay: s.RevertDelay, Targets: s.Targets, Cluster: s.cluster, WaitTimeout: s.WaitTimeout,
		KeepOverwritten: s.HistorySize > 0, Crashed: s.state != nil && s.state.crashed,
		Title: s.deployed.title(), ClusterOnly: s.deployed.part == cluster.ClusterPart, Running: s.deployed.running,
		Pacer: s.deployed.pacer,
	})
	if err != nil {
		return err
	}
	if s.Started != nil {
		s.Started(s.program.Progress)
	}
	err = s.attend(ctx, name, p)
	if err == nil && s.state != nil && s.deployed.name == "" { // an agent has one for all of its deployments
		s.commands, err = s.openRegister(ctx, filepath.Join(string(where), registerName))
	}
	return err
}

const registerName = "commands"

// openRegister waits for the commands that a killed tend left, so that none runs twice at once.
func (o Options) openRegister(ctx context.Context, path string) (*proc.Register, error) {
	register, err := proc.OpenRegister(ctx, path, o.warn)
	if err != nil && ctx.Err() != nil {
		err = errInterrupted
	}
	return register, err
}

func (s *session) reveal() func(event.Event) {
	if s.ShowSensitive {
		return s.Emit
	}
	return nil
}

func (s *session) emit(e event.Event) {
	if !s.ShowSensitive {
		s.Emit(e)
	}
	if s.observer != nil {
		s.observer.Note(e)
	}
	if e.Type == event.LoadFailed || e.Type == event.Loaded {
		s.cluster.Changed()
	}
	if e.Type == event.Converged {
		if s.deployed.name == "" { // or else the crew sums up
			s.member.noteSummary(e.Summary)
		}
		if sum := e.Summary; s.state != nil && !s.Noop && len(s.Targets) == 0 && sum.Failed+sum.Blocked+sum.Unknown+sum.Held == 0 {
			s.state.swept.Store(true)
		}
		select {
		case s.converged <- e.Summary:
		default:
		}
	}
}

// install hands an evaluated program to the engine.
func (s *session) install(evaluated *lang.Program) error {
	graph := evaluated.Graph()
	if err := s.cluster.Load(s.program, evaluated.Digest, func() error { return s.program.Load(graph, s.changeover) }); err != nil {
		return annotated(evaluated, err)
	}
	if s.evaluated = evaluated; s.observer != nil {
		s.observer.SetExcerpts(evaluated.Excerpts())
	}
	s.secretsSeen = 0
	s.rememberSecrets()
	s.outputs.update(evaluated, s.program, s.warn)
	return nil
}

// update applies a delta, and lets the dependents of the outputs behind it go on.
func (s *session) update(delta spec.Delta, outputs []spec.Output) error {
	s.outputs.update(s.evaluated, s.program, s.warn)
	return annotated(s.evaluated, s.program.Update(delta, outputs))
}

// close stops the work, waits for the changes under way, and releases the state.
func (s *session) close() (err error) {
	if s.program != nil {
		grace, cancel := context.WithTimeout(context.Background(), s.StopTimeout)
		defer cancel()
		go func() {
			select {
			case <-s.Abort:
				cancel()
			case <-grace.Done():
			}
		}()
		err = s.program.Close(grace)
	}
	s.rememberSecrets()
	s.stopObserving()
	if s.cluster != nil {
		s.cluster.Close()
	}
	if s.deployed.engine == nil {
		s.engine.Close()
	}
	s.commands.Close() // after the engine, whose kinds end their own processes
	return errors.Join(err, s.state.close())
}
