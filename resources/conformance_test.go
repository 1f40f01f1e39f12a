package resources_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/tend/tend/agent"
	"github.com/tend/tend/engine/resource"
	"github.com/tend/tend/internal/schema"
	"github.com/tend/tend/resources"
	"github.com/tend/tend/resources/internal/conformance"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestConformance runs the cases whose resources all lie in the directory "host"
// beside the program. A kind that needs more has its case in its own package.
func TestConformance(t *testing.T) {
	for kind, c := range cases {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir := conformance.Program(t, "variable \"url\" {}\n"+c.program)
			conformance.Shell(t, dir, "umask 022; mkdir host; "+c.before)
			conformance.Check(t, kind, conformance.Case{
				Options:   agent.Options{Path: dir, Kinds: resources.Kinds(), Vars: []string{"url=" + serve(t, dir)}},
				Look:      func() map[string]string { return conformance.Tree(filepath.Join(dir, "host")) },
				Drift:     func() { conformance.Shell(t, dir, c.drift) },
				Converged: c.converged, Followed: c.followed,
			})
		})
	}
}

func TestEveryKindHasAConformanceCase(t *testing.T) {
	elsewhere := map[string]bool{}
	files, _ := filepath.Glob("*/*_test.go") // the pattern is valid
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "conformance.Check" {
				elsewhere[strings.Trim(types.ExprString(call.Args[1]), `"`)] = true
			}
		}
	}
	for _, kind := range resources.All() {
		if _, here := cases[kind.ID()]; !here && !elsewhere[kind.ID()] {
			t.Errorf("%s has no case", kind.ID())
		}
	}
}

// A preview would otherwise run the commands of a revision that nobody has deployed.
func TestKindsThatTakeCommandsSaySo(t *testing.T) {
	for _, kind := range resources.All() {
		takes := slices.ContainsFunc(schema.Of(kind.New()).Fields, func(f *schema.Field) bool { return strings.Contains(f.Syntax(), "command") })
		if takes && kind.Runs == resource.NoCode {
			t.Errorf("%s takes a command, but its Runs is not set", kind.ID())
		}
	}
}
