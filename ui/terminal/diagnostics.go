package terminal

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tend/tend/engine/spec"
)

// Diagnostics writes errors for people, each with its place and source.
func Diagnostics(w io.Writer, d spec.Diagnostics, getenv func(string) string) {
	text := buffer{coloured: takesEscapes(w, getenv)}
	text.diagnostics(d)
	_, _ = w.Write(text.buf) // there is nowhere left to report it
}

// DiagnosticJSON is an error as scripts see it. File is absolute, and is empty,
// with Line and Column zero, if the error has no place.
type DiagnosticJSON struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
	Excerpt  string `json:"excerpt"`
	Address  string `json:"address,omitempty"`
}

// DiagnosticsJSON converts errors for scripts. The result is never nil.
func DiagnosticsJSON(d spec.Diagnostics) []DiagnosticJSON {
	list := make([]DiagnosticJSON, len(d))
	for i, problem := range d {
		list[i] = DiagnosticJSON{
			Severity: "error",
			Summary:  problem.Summary,
			Detail:   problem.Detail,
			File:     problem.Place.File,
			Line:     problem.Place.Line,
			Column:   problem.Place.Column,
			Excerpt:  shorten(problem.Excerpt, maxLineBytes),
			Address:  problem.Address,
		}
	}
	return list
}

func (w *buffer) diagnostics(list spec.Diagnostics) {
	workDir, _ := os.Getwd() // without one, paths stay absolute
	for i := range list {
		if i > 0 {
			w.add("\n")
		}
		w.diagnostic(&list[i], workDir)
	}
}

func (w *buffer) diagnostic(d *spec.Diagnostic, workDir string) {
	w.paint(bold+red, "Error:")
	w.paintLine(bold, " ", d.Summary)
	if where := location(d, workDir); where != "" {
		w.paintLine(plain, "  ", where)
	}
	if d.Excerpt != "" {
		w.excerpt(d)
	}
	w.block("  ", d.Detail)
}

func location(d *spec.Diagnostic, workDir string) string {
	var parts []string
	if d.Place.File != "" {
		parts = append(parts, "at "+position(d.Place, workDir))
	}
	if d.Address != "" {
		parts = append(parts, "in "+d.Address)
	}
	return strings.Join(parts, ", ")
}

// ShortPath returns a path from the working directory, if it lies below that.
func ShortPath(path, workDir string) string {
	if relative, err := filepath.Rel(workDir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

func position(place spec.Place, workDir string) string {
	text := ShortPath(place.File, workDir)
	for _, n := range []int{place.Line, place.Column} {
		if n <= 0 {
			break
		}
		text += ":" + strconv.Itoa(n)
	}
	return text
}
