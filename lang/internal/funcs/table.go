// Package funcs is the function library of tend's language.
package funcs

import (
	"os"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// Files is how functions read the disk. Paths are absolute.
type Files interface {
	Read(path string) ([]byte, error)
	Exists(path string) (bool, error)
	Glob(dir, pattern string) ([]string, error)
}

// Env is what a module's functions see of the world.
type Env struct {
	Dir      string
	Files    Files
	HostName func() string
}

// Doc describes one function.
type Doc struct{ Name, Group, Signature, Summary string }

// TemplateError holds the errors of a template.
type TemplateError struct{ Diagnostics hcl.Diagnostics }

func (e *TemplateError) Error() string { return e.Diagnostics.Error() }

// Docs describes every function.
func Docs() []Doc { return nil }

// Glob lists the files under dir that match pattern.
func Glob(dir, pattern string) ([]string, error) {
	return doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithFilesOnly())
}

// Table returns the functions of one module.
func Table(Env) map[string]function.Function {
	return map[string]function.Function{
		"try": tryfunc.TryFunc, "can": tryfunc.CanFunc, "length": stdlib.LengthFunc, "range": stdlib.RangeFunc,
		"upper": stdlib.UpperFunc, "join": stdlib.JoinFunc, "format": stdlib.FormatFunc, "lookup": stdlib.LookupFunc,
	}
}
