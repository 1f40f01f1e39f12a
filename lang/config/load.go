package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine"
	"github.com/tend/tend/lang/internal/source"
)

const (
	maxModuleDepth = 32
	// maxModules bounds a tree of module blocks, which a few files can make huge.
	maxModules = 50_000
)

// Files is how a program's files are read. Paths are absolute.
type Files interface {
	// List returns the files of the module at path, which may itself be one.
	List(path string) ([]string, error)
	Read(path string) ([]byte, error)
}

// Options are what [Load] needs from outside.
type Options struct {
	Kinds []*engine.Kind
	Files Files
	// Fetch returns the directory of a "git::" source.
	Fetch func(source string) (string, error)
	// Functions returns the names of the functions, and Host the type of the facts.
	Functions func() map[string]bool
	Host      func() cty.Type
	// Inspect makes every value of the root module available to [Program.Bind].
	Inspect bool
	// KeepWritten fills in [Expr.Written].
	KeepWritten bool
	// Extra names files that belong to the root module, beside those that are listed.
	Extra []string
}

type loader struct {
	*Program
	kinds   map[string]*Kind
	parsed  map[string]*parsedModule
	modules []*Module
	diags   hcl.Diagnostics
}

type parsedModule struct {
	dir        string
	blocks     hcl.Blocks
	incomplete bool
}

// Load reads the program at an absolute path. With errors the program is nil, or
// else has all that could be read, so that evaluating it finds the other errors.
func Load(path string, options Options) (*Program, hcl.Diagnostics) {
	l := newLoader(options)
	parsed := &parsedModule{}
	if path != "" {
		var err error
		parsed, err = l.parse(path)
		if err != nil {
			return nil, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot read the program", Detail: sentence(err)}}
		}
	}
	l.Root = l.module(l.withExtra(parsed), nil)
	if options.Inspect {
		exposeAll(l.Root)
	}
	l.rank()
	return l.Program, l.diags
}

// Name returns the name in the tend block of the program at path, if any.
func Name(path string, files Files) (string, hcl.Diagnostics) {
	l := newLoader(Options{Files: files})
	if parsed, err := l.parse(path); err == nil {
		for _, block := range parsed.blocks.OfType("tend") {
			l.settings(block, &Module{})
		}
	}
	return l.Name, l.diags
}

func newLoader(options Options) *loader {
	return &loader{Program: &Program{options: options}, kinds: indexKinds(options.Kinds), parsed: map[string]*parsedModule{}}
}

func (l *loader) errorf(at hcl.Range, summary, detail string, args ...any) {
	l.diags = append(l.diags, Errorf(at, summary, detail, args...))
}

// report keeps diagnostics, and tells whether there were none.
func (l *loader) report(diags hcl.Diagnostics) (ok bool) {
	l.diags = append(l.diags, diags...)
	return !diags.HasErrors()
}

func sentence(err error) string { return strings.TrimSuffix(err.Error(), ".") + "." }

var topLevel = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "resource", LabelNames: []string{"kind", "name"}},
	{Type: "data", LabelNames: []string{"kind", "name"}},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "output", LabelNames: []string{"name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "semaphore", LabelNames: []string{"name"}},
	{Type: scheduleBlock, LabelNames: []string{"name"}},
	{Type: rolloutBlock, LabelNames: []string{"name"}},
	{Type: deploymentBlock},
	{Type: "locals"},
	{Type: "tend"},
}}

// parse reads a module's files, once however many blocks call it.
func (l *loader) parse(path string) (*parsedModule, error) {
	if known := l.parsed[path]; known != nil {
		return known, nil
	}
	names, err := l.options.Files.List(path)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the directory %s has no *.hcl or *.hcl.json files (*.tf is not read)", path)
	}
	parsed := &parsedModule{dir: filepath.Dir(names[0])}
	for _, name := range names {
		raw, err := l.options.Files.Read(name)
		if err != nil {
			return nil, err
		}
		blocks, ok := l.parseFile(name, raw)
		l.Files = append(l.Files, File{name, raw})
		parsed.blocks, parsed.incomplete = append(parsed.blocks, blocks...), parsed.incomplete || !ok
	}
	l.parsed[path] = parsed
	return parsed, nil
}

func (l *loader) parseFile(name string, raw []byte) (hcl.Blocks, bool) {
	text, diags := source.Clean(name, raw)
	if !l.report(diags) {
		return nil, false
	}
	if len(bytes.TrimSpace(text)) == 0 {
		l.HasEmptyFile = true
		return nil, true
	}
	file, diags := source.ParseFile(name, text)
	if !l.report(diags) {
		return nil, false
	}
	content, diags := file.Body.Content(topLevel)
	return content.Blocks, l.report(diags)
}

// module builds a module in two passes: all names first, so that the order of
// blocks and files never matters.
func (l *loader) module(parsed *parsedModule, call *Decl) *Module {
	m := &Module{Dir: parsed.dir, Call: call, incomplete: parsed.incomplete, byName: make(map[string]*Decl, len(parsed.blocks))}
	l.modules = append(l.modules, m)
	var bodies []func()
	for _, block := range parsed.blocks {
		if body := l.declare(m, block); body != nil {
			bodies = append(bodies, body)
		}
	}
	for _, body := range bodies {
		body()
	}
	return m
}

// declare adds what a block declares, and returns the second pass over it.
func (l *loader) declare(m *Module, block *hcl.Block) func() {
	switch block.Type {
	case "resource", "data":
		return l.resource(m, block)
	case "module":
		return l.call(m, block)
	case "variable":
		return l.variable(m, block)
	case "output":
		return l.output(m, block)
	case "semaphore":
		return l.semaphore(m, block)
	case "locals":
		return l.locals(m, block)
	case scheduleBlock:
		return l.schedule(m, block)
	case deploymentBlock, rolloutBlock:
		return l.deploymentSettings(m, block)
	}
	l.settings(block, m)
	return nil
}

// child loads the module that a module block names.
func (l *loader) child(call *Decl, from string) (*Module, error) {
	dir, err := l.locate(call.Module.Dir, from)
	if err != nil {
		return nil, err
	}
	parsed, err := l.parse(dir)
	if err != nil {
		return nil, err
	}
	path := []string{parsed.dir}
	for m := call.Module; m != nil; m = m.parent() {
		path = append(path, m.Dir)
		if m.Dir == parsed.dir {
			slices.Reverse(path)
			return nil, fmt.Errorf("the modules call each other in a cycle: %s", strings.Join(path, " -> "))
		}
	}
	switch {
	case len(path)-1 > maxModuleDepth:
		return nil, fmt.Errorf("modules are nested deeper than the limit of %d", maxModuleDepth)
	case len(l.modules) > maxModules:
		return nil, fmt.Errorf("with those in nested modules, there are more module blocks than the limit of %d", maxModules)
	}
	return l.module(parsed, call), nil
}

func (l *loader) locate(base, from string) (string, error) {
	switch {
	case strings.HasPrefix(from, "git::"):
		return l.options.Fetch(from)
	case from == "" || strings.Contains(from, "://") || strings.Contains(from, "::") || strings.HasPrefix(from, "git@"):
		return "", errors.New(`a source is a directory, such as "./modules/web", or "git::URL//DIR?ref=REF"`)
	case filepath.IsAbs(from):
		return filepath.Clean(from), nil
	}
	return filepath.Join(base, from), nil
}

func (m *Module) parent() *Module {
	if m.Call == nil {
		return nil
	}
	return m.Call.Module
}

// inSourceOrder returns attributes as they were written, not as a map gives them.
func inSourceOrder(attributes hcl.Attributes) []*hcl.Attribute {
	list := make([]*hcl.Attribute, 0, len(attributes))
	for _, attribute := range attributes {
		list = append(list, attribute)
	}
	slices.SortFunc(list, func(a, b *hcl.Attribute) int { return cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte) })
	return list
}
