// Package agent joins the language, the engine and the state directory into what
// the commands do: plan, apply, run, revert, and the questions about a program.
//
// An error that is an [engine.Diagnostics] is bad input, and nothing was changed.
package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/engine/status"
	"github.com/tend/tend/engine/wiring"
	"github.com/tend/tend/internal/facts"
	"github.com/tend/tend/internal/schema"
	"github.com/tend/tend/internal/secret"
	"github.com/tend/tend/lang"
)

// Options say which program to work on, and how.
type Options struct {
	// Path is the program: one file, or a directory.
	Path  string
	Kinds []*resource.Kind

	// StateDir holds the state of all programs, and Name, if set, picks this one's.
	StateDir, Name string

	// Environ, VarFiles and Vars give values to variables, weakest first.
	Environ, VarFiles, Vars []string
	// HostName and Labels, and then the JSON in FactsFile, override the facts.
	HostName  string
	Labels    map[string]string
	FactsFile string
	// UpgradeModules moves the pins of modules from git to their refs.
	UpgradeModules bool

	Fleet Fleet

	Targets     []string
	NoVerify    bool
	Prune       bool
	Parallelism int
	// Noop makes an agent only report.
	Noop        bool
	RevertDelay time.Duration
	// WaitTimeout is how long a single run waits for other hosts.
	WaitTimeout time.Duration
	// StopTimeout is how long changes under way may go on once the context has
	// ended. Closing Abort cuts it short.
	StopTimeout time.Duration
	Abort       <-chan struct{}

	// Emit receives the events, and must not block. Started, if set, is handed the
	// way to ask for the progress.
	Emit    func(event.Event)
	Started func(progress func() engine.Progress)
	// ShowSensitive leaves the secrets in the events that Emit gets, and only in those.
	ShowSensitive bool
	// Observed, if set, lists the programs for as long as they run.
	Observed *status.Set
	// HistorySize is how many bytes of history each program keeps.
	HistorySize int64

	member *member
	// movedFrom is the state that a plan reads for a program that has moved.
	movedFrom programDir
}

func (o Options) warn(message string) {
	o.Emit(event.Event{Time: time.Now(), Type: event.Warning, Message: secret.Process.Scrub(message)})
}

// loader loads one program, as often as it is edited.
type loader struct {
	Options
	host func() cty.Value
	// staged is what a deployment's revision gives, and hidesFacts makes all but the name unknown.
	staged     lang.Options
	hidesFacts bool
}

func newLoader(o Options) (*loader, error) {
	l := &loader{Options: o.withKinds(nil), host: sync.OnceValue(o.gatherFacts)}
	if o.FactsFile == "" {
		return l, nil
	}
	data, err := os.ReadFile(o.FactsFile)
	if err != nil {
		return nil, fmt.Errorf("reading the facts: %w", err)
	}
	given, err := facts.Parse(o.FactsFile, data, facts.Gather(o.HostName, o.Labels))
	l.host = func() cty.Value { return factsValue(given) }
	return l, err
}

func (o Options) gatherFacts() cty.Value { return factsValue(facts.Gather(o.HostName, o.Labels)) }

func factsValue(f facts.Facts) cty.Value {
	attributes := map[string]cty.Value{}
	for _, field := range schema.Of(f).Fields {
		attributes[field.Name] = field.Value(f)
	}
	return cty.ObjectVal(attributes)
}

func onlyName(host cty.Value) cty.Value {
	attributes := host.AsValueMap()
	for name, value := range attributes {
		if name != "name" {
			attributes[name] = cty.UnknownVal(value.Type())
		}
	}
	return cty.ObjectVal(attributes)
}

// load evaluates the program with the given options, to which it adds its own.
func (l *loader) load(ctx context.Context, options lang.Options) (*lang.Program, error) {
	options.IsComplete = l.staged.IsComplete
	options.Values, options.Extra, options.Fetch = l.staged.Values, l.staged.Extra, l.staged.Fetch
	if options.Kinds, options.Host = l.Kinds, l.host; l.hidesFacts {
		options.Host = func() cty.Value { return onlyName(l.host()) }
	}
	options.Environ, options.VarFiles, options.Vars = l.Environ, l.VarFiles, l.Vars
	options.ModuleCache, options.UpgradeModules = filepath.Join(l.StateDir, modulesDir), l.UpgradeModules
	options.Scrubber = secret.Process
	l.UpgradeModules = false // an agent's reloads keep the pins
	program, problems := lang.Load(ctx, l.Path, options)
	if problems == nil {
		return program, nil
	}
	if program != nil {
		// One pass reports everything, so also what only the graph shows.
		if _, err := wiring.Wire(program.Graph().Vertices); err != nil {
			problems = program.Annotate(append(problems, diagnostics(err)...))
		}
	}
	return nil, problems
}

// diagnostics returns any error as diagnostics.
func diagnostics(err error) spec.Diagnostics {
	if problems, ok := err.(spec.Diagnostics); ok {
		return problems
	}
	return spec.Diagnostics{{Summary: err.Error()}}
}

// annotated adds the source lines to an error from the engine.
func annotated(program *lang.Program, err error) error {
	if err == nil {
		return nil
	}
	return program.Annotate(diagnostics(err))
}
