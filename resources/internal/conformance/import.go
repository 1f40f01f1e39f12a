package conformance

import (
	"regexp"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/lang/importer"
)

// Import checks that what is imported, or else the error, matches a pattern, and
// that the plan of an imported block is empty.
func (o *Operator) Import(kinds []*resource.Kind, kind, id, pattern string) {
	o.Helper()
	block, err := importer.Import(o.Context(), kinds, kind, id, true)
	got := block.HCL
	if err != nil {
		got = "error: " + err.Error()
	} else {
		o.Write(block.HCL).Plan()
	}
	if !regexp.MustCompile("(?s)^" + pattern).MatchString(got) {
		o.Errorf("importing %s %s gave this, which does not match %q:\n%s", kind, id, pattern, got)
	}
}
