package stage

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/engine/spec"
	"github.com/tend/tend/lang"
)

// deriveCoverage stages a revision that the first release stored once more, among its own
// files, to learn where that looked. An error only leaves less covered, and the load that
// follows reports what matters of it.
func (s Staged) deriveCoverage(tree string, kinds []*resource.Kind, values map[string]cty.Value) *Coverage {
	place := &layout{dir: Root(tree), file: s.File, checkouts: map[string]string{virtualTop + "/" + gitDir: filepath.Join(tree, gitDir)}}
	files := newBundle(place, lang.NewMappedInputs(place.locate), nil)
	program, problems := lang.Load(context.Background(), place.program(), lang.Options{
		Kinds: kinds, Elsewhere: true, Host: unknownFacts, Inputs: files.inputs, Values: values, Fetch: s.fetchIn(virtualTop),
	})
	if problems == nil {
		outline, _ := program.Outline(firstBundle{files, map[string]map[spec.Place]int{}}, nil)
		_, _ = files.finish(outline.Deployment.Include)
	}
	return files.finishCoverage()
}

// firstBundle looks only where the first release did. That took the variable of a for
// expression for a wildcard, which spans directories only below one that is named.
type firstBundle struct {
	*bundle
	// depths has the result of [loopDepths] for each file.
	depths map[string]map[spec.Place]int
}

// Carry implements [lang.Bundle].
func (b firstBundle) Carry(use lang.PathUse) ([]string, string, error) {
	file := use.Place.File
	if b.depths[file] == nil {
		text, _ := b.inputs.Read(file) // it has been read before
		b.depths[file] = loopDepths(file, text)
	}
	depth, limited := b.depths[file][use.Place]
	if limited && strings.Count(strings.TrimPrefix(use.Text, use.Dir), "/") > depth {
		return nil, "", nil
	}
	return b.bundle.Carry(use)
}

// loopDepths returns [searchDepth] for the calls in a program's file or a template.
func loopDepths(file string, text []byte) map[spec.Place]int {
	var root hclsyntax.Node
	if strings.HasSuffix(file, ".hcl") {
		parsed, _ := hclsyntax.ParseConfig(text, file, hcl.InitialPos)
		root = parsed.Body.(*hclsyntax.Body)
	} else {
		root, _ = hclsyntax.ParseTemplate(text, file, hcl.InitialPos)
	}
	depths := map[spec.Place]int{}
	var variables []string
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics { // it returns none
		loop, isLoop := node.(*hclsyntax.ForExpr)
		if isLoop {
			variables = append(variables, loop.KeyVar, loop.ValVar)
		}
		call, isCall := node.(*hclsyntax.FunctionCallExpr)
		if !isCall || len(call.Args) == 0 {
			return nil
		}
		depth, limited := searchDepth(call.Args[0], variables)
		if limited {
			depths[spec.Place{File: file, Line: call.Range().Start.Line, Column: call.Range().Start.Column}] = depth
		}
		return nil
	})
	return depths
}

// searchDepth returns how many slashes are written in a path that uses one of the variables
// before it names a directory. If nothing is written, nothing was searched, and it is -1.
func searchDepth(path hclsyntax.Expression, variables []string) (depth int, limited bool) {
	isVariable := func(t hcl.Traversal) bool { return slices.Contains(variables, t.RootName()) }
	template, isTemplate := path.(*hclsyntax.TemplateExpr)
	if !isTemplate {
		return -1, slices.ContainsFunc(path.Variables(), isVariable)
	}
	for _, part := range template.Parts {
		limited = limited || slices.ContainsFunc(part.Variables(), isVariable)
		literal, isLiteral := part.(*hclsyntax.LiteralValueExpr)
		if !isLiteral || literal.Val.Type() != cty.String {
			continue
		}
		text := literal.Val.AsString()
		if !limited && strings.Contains(strings.TrimLeft(text, "./"), "/") {
			return 0, false
		}
		depth += strings.Count(text, "/")
	}
	return depth, limited
}
