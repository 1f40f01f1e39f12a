package lang

import (
	"os"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/internal/schema"
)

// checkBundled refuses a path to read where a deployment may lack what its author had. The
// resource would take that for missing, and might write a fallback or purge its copy.
func (v *visit) checkBundled(field *schema.Field, value cty.Value) error {
	if v.inputs.isComplete == nil || !field.Read && !field.Probed || !value.IsWhollyKnown() {
		return nil
	}
	for _, path := range textsIn(value) {
		err := v.checkBundledPath(field, path)
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) checkBundledPath(field *schema.Field, path string) error {
	partial := v.inputs.checkComplete(Glob{Dir: path, Tree: true})
	if partial == nil { // so it is for the host's own paths, which are not touched here
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.IsDir():
		return nil
	case field.Read:
		return partial
	case holds(path, v.scope.module.Dir), holds(path, v.config.Root.Dir):
		return nil // a mere starting point, as in cwd = path.module
	}
	return v.inputs.checkComplete(Glob{Dir: path})
}

// holds reports whether path is dir or lies below it.
func holds(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
