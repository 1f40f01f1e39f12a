package source

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
)

// MaxNesting is how deep expressions, blocks and templates may nest.
const MaxNesting = 256

// ParseFile parses the result of Clean: as JSON if name ends in .json, else as native syntax.
func ParseFile(name string, clean []byte) (*hcl.File, hcl.Diagnostics) {
	if strings.HasSuffix(name, ".json") {
		return json.Parse(clean, name)
	}
	file, diags := hclsyntax.ParseConfig(clean, name, hcl.InitialPos)
	return file, firstOfEachLine(diags)
}

// ParseExpression parses one expression.
func ParseExpression(name string, text []byte) (hcl.Expression, hcl.Diagnostics) {
	return hclsyntax.ParseExpression(text, name, hcl.InitialPos)
}

// ParseTemplate parses the text of a template.
func ParseTemplate(name string, text []byte) (hcl.Expression, hcl.Diagnostics) {
	return hclsyntax.ParseTemplate(text, name, hcl.InitialPos)
}
