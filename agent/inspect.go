package agent

import (
	"cmp"
	"context"
	"errors"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/wiring"
	"github.com/tend/tend/lang"
)

// Validate finds every error that can be found without the host's state, and
// returns the program's graph. Variables with no value, data and outputs are unknown.
func Validate(ctx context.Context, o Options) (*wiring.Wiring, error) {
	l, err := newLoader(o)
	if err != nil {
		return nil, err
	}
	evaluated, err := l.load(ctx, lang.Options{Partial: true})
	if err != nil {
		return nil, err
	}
	wiring, err := wiring.Wire(evaluated.Graph().Vertices)
	return wiring, annotated(evaluated, err)
}

// Evaluator answers expressions in the root module of a program.
type Evaluator struct {
	options   Options
	evaluated *lang.Program
	// planned says that data and outputs have been read, and trouble what failed then.
	planned bool
	trouble error
}

// NewEvaluator loads the program, which is empty if there is no path.
func NewEvaluator(ctx context.Context, o Options) (*Evaluator, error) {
	o.Emit = nil
	o = o.join(purpose{dryRun: true}) // only the plan uses the member, and then closes it
	l, err := newLoader(o)
	if err != nil {
		return nil, err
	}
	evaluated, err := l.load(ctx, lang.Options{Partial: true, Inspect: true})
	return &Evaluator{options: o, evaluated: evaluated}, err
}

// Eval returns an expression's value. The first one that needs data or outputs
// has a silent plan read them, which runs guards but changes nothing.
func (e *Evaluator) Eval(ctx context.Context, expression string) (Output, error) {
	value, problems := e.evaluated.Eval(expression)
	if problems != nil {
		return Output{}, problems
	}
	output, err := encode(value)
	if !errors.Is(err, errUnknown) {
		return output, err
	}
	if e.planned {
		return output, cmp.Or(e.trouble, err)
	}
	e.planned = true
	if err := e.plan(ctx); err != nil && !errors.Is(err, ErrFailed) {
		return Output{}, err
	}
	return e.Eval(ctx, expression)
}

func (e *Evaluator) plan(ctx context.Context) error {
	o := e.options
	o.Emit = func(ev event.Event) {
		switch ev.Type {
		case event.Failed:
			e.trouble = errors.Join(e.trouble, errors.New(ev.Address+" failed: "+ev.Message))
		case event.LoadFailed:
			e.trouble = errors.Join(e.trouble, errors.New(ev.Diagnostics.Error()))
		}
	}
	_, err := once(ctx, o, e.evaluated.Name(), purpose{dryRun: true}, func(s *session) error { return s.install(e.evaluated) })
	return errors.Join(err, o.member.close())
}
