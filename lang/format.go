package lang

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/lang/internal/source"
)

// Formatted is the canonical content for a file that does not have it.
type Formatted struct {
	Path    string
	Content []byte
}

// Format returns the files at path, var files included, that are not in canonical
// form. It changes nothing, and passes over JSON and files with errors.
func Format(path string) ([]Formatted, spec.Diagnostics) {
	p := newProgram(Options{})
	path, _ = filepath.Abs(path) // listing reports what is wrong with it
	files, err := source.List(path, func(name string) bool { return strings.HasSuffix(name, ".hcl") })
	if err != nil {
		return nil, p.describe([]problem{failure("Cannot read the program", err)})
	}
	var unformatted []Formatted
	var problems []problem
	for _, file := range files {
		p.hidden[file] = strings.HasSuffix(file, ".vars.hcl")
		content, found := p.format(file)
		problems = append(problems, found...)
		if content != nil {
			unformatted = append(unformatted, Formatted{file, content})
		}
	}
	return unformatted, p.describe(problems)
}

func (p *Program) format(file string) ([]byte, []problem) {
	raw, err := p.inputs.Read(file)
	if err != nil {
		return nil, []problem{failure("Cannot read the program", err)}
	}
	text, diags := source.Clean(file, raw)
	if !diags.HasErrors() {
		_, diags = source.ParseFile(file, text)
	}
	if p.hidden[file] {
		diags = withoutQuotations(diags, text)
	}
	if diags.HasErrors() || source.IsJSON(file) {
		return nil, problemsOf(diags, "")
	}
	formatted := hclwrite.Format(text)
	if bytes.Equal(formatted, text) {
		return nil, nil
	}
	// Line ends and a byte order mark are the editor's choice, not the style's.
	if bytes.Contains(raw, []byte("\r\n")) {
		formatted = bytes.ReplaceAll(formatted, []byte("\n"), []byte("\r\n"))
	}
	if bytes.HasPrefix(raw, []byte(source.BOM)) {
		formatted = append([]byte(source.BOM), formatted...)
	}
	return formatted, nil
}
