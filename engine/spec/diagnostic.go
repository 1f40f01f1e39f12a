package spec

import (
	"fmt"
	"strings"

	"github.com/tend/tend/internal/secret"
)

// Diagnostic is an error in a program.
type Diagnostic struct {
	Summary, Detail string
	// Address is the instance that was being evaluated, if any.
	Address string
	Place   Place
	// Excerpt is the line at Place, of which Width characters are at fault.
	Excerpt string
	Width   int
}

// Diagnostics is every error found in one pass.
type Diagnostics []Diagnostic

// DiagnosticsOf returns any error as diagnostics, and none for nil.
func DiagnosticsOf(err error) Diagnostics {
	if problems, ok := err.(Diagnostics); ok || err == nil {
		return problems
	}
	return Diagnostics{{Summary: err.Error()}}
}

func (d Diagnostics) Error() string {
	lines := make([]string, len(d))
	for i, diagnostic := range d {
		lines[i] = strings.TrimSuffix(diagnostic.Summary+": "+diagnostic.Detail, ": ")
		if diagnostic.Place.File != "" {
			lines[i] = fmt.Sprintf("%s: %s", diagnostic.Place, lines[i])
		}
	}
	return strings.Join(lines, "\n")
}

// Scrub removes the secrets, in place.
func (d Diagnostics) Scrub(s *secret.Scrubber) Diagnostics {
	for i := range d {
		d[i].Summary, d[i].Detail, d[i].Excerpt = s.Scrub(d[i].Summary), s.Scrub(d[i].Detail), s.Scrub(d[i].Excerpt)
	}
	return d
}
