package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/lang"
)

// ErrFailed says that the work ran to its end, and that events have told of what
// failed on the way.
var ErrFailed = errors.New("not everything converged")

var errInterrupted = errors.New("interrupted before everything had converged")

// Plan reports what [Apply] would do, and changes nothing.
func Plan(ctx context.Context, o Options) (event.Summary, error) {
	return loadAndConverge(ctx, o, purpose{command: "plan", dryRun: true})
}

// Apply converges the program once.
func Apply(ctx context.Context, o Options) (event.Summary, error) {
	return loadAndConverge(ctx, o, purpose{command: "apply"})
}

func loadAndConverge(ctx context.Context, o Options, p purpose) (_ event.Summary, err error) {
	o = o.join(p)
	defer func() { err = errors.Join(err, o.member.close()) }()
	l, err := newLoader(o)
	if err != nil {
		return event.Summary{}, err
	}
	evaluated, err := l.load(ctx, lang.Options{})
	if err != nil {
		return event.Summary{}, err
	}
	err = o.followMove(ctx, evaluated.Name(), evaluated.Vertices, p)
	if err != nil {
		return event.Summary{}, err
	}
	return once(ctx, o, evaluated.Name(), p, func(s *session) error { return s.install(evaluated) })
}

// Revert undoes all that the program manages. It works from the journal, so it
// needs no variables, and the program need not even exist any more.
func Revert(ctx context.Context, o Options) (_ event.Summary, err error) {
	p := purpose{command: "revert", dryRun: o.Noop, graphless: o.Targets != nil}
	o = o.join(p)
	defer func() { err = errors.Join(err, o.member.close()) }()
	name, err := o.programName()
	if err != nil {
		return event.Summary{}, err
	}
	var current spec.Graph
	if l, err := newLoader(o); err == nil {
		if evaluated, err := l.load(ctx, lang.Options{Partial: true}); err == nil {
			current = evaluated.Graph()
		}
	}
	err = o.followMove(ctx, name, func() []*spec.Vertex { return current.Vertices }, p)
	if err == nil {
		err = o.checkApplied(name)
	}
	if err != nil {
		return event.Summary{}, err
	}
	summary, err := once(ctx, o, name, p, func(s *session) error {
		if o.Targets == nil {
			s.outputs.clear(s.program)
		}
		return s.cluster.Load(s.program, nil, func() error { return s.program.Revert(current.Vertices) })
	})
	if err == nil && summary.Held > 0 && !o.Noop {
		err = errors.New(`what is held was not reverted: "tend unhold" lifts the holds`)
	}
	return summary, err
}

// checkApplied speaks up if a program has no state, since a revert that did nothing
// for a mistyped path or a forgotten --name must not pass for done.
func (o Options) checkApplied(name string) error {
	dir, err := o.locate(name)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(string(dir)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	const problem = "there is no state for %s, so nothing to revert: if it was applied, use the same path, --name and --state-dir"
	if _, err := os.Stat(o.Path); err != nil {
		return fmt.Errorf(problem, o.Path)
	}
	o.warn(fmt.Sprintf(problem, o.Path))
	return nil
}

// programName returns the name in the tend block, if that decides about the state.
func (o Options) programName() (string, error) {
	if o.Name != "" {
		return "", nil
	}
	name, problems := lang.Name(o.Path)
	if name == "" && problems != nil {
		return "", problems // the name may stand in what could not be read
	}
	return name, nil
}

// once runs a session until the work that begin gives it has run out.
func once(ctx context.Context, o Options, name string, p purpose, begin func(*session) error) (summary event.Summary, err error) {
	s := newSession(o, p)
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.open(ctx, name, p); err != nil {
		return summary, err
	}
	if err := begin(s); err != nil {
		return summary, err
	}
	for troubled := false; ; {
		select {
		case <-ctx.Done():
			return summary, errInterrupted
		case <-s.program.OutputsReady():
			outputs := s.program.TakeOutputs()
			delta := s.evaluated.Update(outputs)
			if err := s.update(delta, outputs); err != nil {
				return summary, err
			}
			troubled = troubled || delta.Problems != nil
		case summary = <-s.converged:
			if troubled || summary.Failed+summary.Blocked > 0 {
				return summary, ErrFailed
			}
			return summary, nil
		}
	}
}
