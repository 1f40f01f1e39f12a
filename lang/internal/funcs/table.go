// Package funcs is the function library of tend's language: Terraform's
// functions, safe with sensitive and unknown values, and bounded in what they
// can be made to allocate.
package funcs

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty/function"
)

// ErrElsewhere is what [Files] returns for a file of another host. The function's
// result is then unknown.
var ErrElsewhere = errors.New("the file is on another host")

// Files is how functions read the disk. Paths are absolute.
type Files interface {
	// Read behaves as source.Read.
	Read(path string) ([]byte, error)
	// Exists fails if something is there that is not a regular file.
	Exists(path string) (bool, error)
	// Glob behaves as this package's Glob.
	Glob(dir, pattern string) ([]string, error)
}

// Env is all that one module's functions see of the world.
type Env struct {
	Dir      string // absolute; relative paths start here
	Files    Files
	HostName func() string // empty if it is not known
	// Elsewhere says that the program is for other hosts, with other homes.
	Elsewhere bool
	// Rewrite, if set, prepares each template once it is parsed.
	Rewrite func(hcl.Expression) hcl.Expression
}

// Table returns the functions of one module. They are for an hcl.EvalContext, and
// cannot be called with Function.Call. The caller must not change the map:
// templates use it too.
func Table(env Env) map[string]function.Function {
	m := &module{Env: env, functions: maps.Clone(pureFunctions())}
	addGroups(m.functions, m.groups())
	return m.functions
}

// Doc describes one function.
type Doc struct{ Name, Group, Signature, Summary string }

// Docs describes every function, sorted by group and name.
func Docs() []Doc {
	var docs []Doc
	for _, g := range append(pureGroups(), new(module).groups()...) {
		for _, e := range g.entries {
			docs = append(docs, Doc{Name: e.name(), Group: g.name, Signature: e.signature, Summary: e.summary})
		}
	}
	slices.SortFunc(docs, func(a, b Doc) int { return strings.Compare(a.Group+" "+a.Name, b.Group+" "+b.Name) })
	return docs
}

type group struct {
	name    string
	entries []entry
}

// An entry's signature gives its name, and its parameters' names and number:
// "name?" may be left out, and "name..." repeated.
type entry struct {
	signature, summary string
	builtin
}

func (e entry) name() string { return e.signature[:strings.IndexByte(e.signature, '(')] }

type module struct {
	Env
	functions map[string]function.Function
	templates templateCache
	origins   origins
}

func (m *module) groups() []group {
	return []group{
		{"Encodings", m.decoderEntries()},
		{"Files", m.fileEntries()},
		{"Templates", m.templateEntries(nil)},
		{"Numbers", []entry{m.splayEntry()}},
	}
}

func pureGroups() []group {
	return []group{
		{"Collections", collectionEntries()},
		{"Conversions", conversionEntries()},
		{"Encodings", encodingEntries()},
		{"Errors", tryEntries()},
		{"Hashes", hashEntries()},
		{"Networks", networkEntries()},
		{"Numbers", numberEntries()},
		{"Refused", refusedEntries()},
		{"Secrets", secretEntries()},
		{"Sets", setEntries()},
		{"Strings", stringEntries()},
		{"Time", timeEntries()},
	}
}

var pureFunctions = sync.OnceValue(func() map[string]function.Function {
	functions := make(map[string]function.Function, 160)
	addGroups(functions, pureGroups())
	return functions
})

func addGroups(functions map[string]function.Function, groups []group) {
	for _, g := range groups {
		for _, e := range g.entries {
			functions[e.name()] = e.function()
		}
	}
}
